"""Data sets on the Hugging Face Hub, named as `hf://owner/name[@revision][/config]`. Only their tables are fetched."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

from upturn.errors import InputError, without_passwords
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.cards import CARD, choose_files, configs_in
from upturn.store.folders import METADATA, files_in
from upturn.store.formats import limits
from upturn.store.readers import is_table

SCHEME = "hf://"
_NAME = re.compile(
    r"hf://(?:datasets/(?=[^/]+/))?(?P<repo>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:convert|pr)/\w+|[^/]+))?(?:/(?P<part>.*?))?/?"
)


def is_on_hub(source: object) -> bool:
    return isinstance(source, str) and source.startswith(SCHEME)


def hub_commit(source: str) -> str:
    return _snapshot(source)[0].name


def fetch(source: str) -> tuple[Path, dict[str, Split | None]]:
    """The folder in the hub's cache, and the files in it that hold the rows."""
    from huggingface_hub import hf_hub_download

    folder, sizes = _snapshot(source)
    repo, _, part = _parsed(source)
    tables = sorted(name for name in sizes if is_table(Path(name)) and not METADATA.fullmatch(Path(name).name))
    files = choose_files(source, tables, configs_in(folder), part)
    if not files:
        raise InputError(f"{source}: the data set has no CSV, JSON, Parquet or Arrow file; its scripts are never run")
    if sum(sizes[name] for name in files) > limits.MAX_BYTES:
        raise InputError(f"{source}: its files are larger than the limit of {limits.MAX_BYTES / 2**30:g} GiB; name one")
    with _downloading(source):
        for name in (name for name in files if not (folder / name).is_file()):
            hf_hub_download(repo, name, repo_type="dataset", revision=folder.name)
    return folder, files


def _parsed(source: str) -> tuple[str, str | None, str]:
    if not (name := _NAME.fullmatch(source)):
        raise InputError(f"{source}: write a data set as hf://owner/name, perhaps with @revision and then /config")
    return name["repo"], unquote(name["revision"] or "") or None, name["part"] or ""


def _snapshot(source: str) -> tuple[Path, dict[str, int]]:
    """Its folder, and the sizes of all its files. The cache is asked first, so a name keeps meaning the same rows."""
    from huggingface_hub import errors, get_cached_repo_tree, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repo, revision, _ = _parsed(source)

    def with_card(**options: bool) -> Path:
        with disable_progress_bars():
            found = snapshot_download(repo, repo_type="dataset", revision=revision, allow_patterns=CARD, **options)  # type: ignore[call-overload]
        return Path(found)

    def listing(folder: Path) -> dict[str, int]:
        return {file.path: file.size for file in get_cached_repo_tree(repo, repo_type="dataset", revision=folder.name)}

    with _downloading(source):
        with suppress(errors.LocalEntryNotFoundError, errors.CachedRepoTreeNotFoundError):
            revision = (folder := with_card(local_files_only=True)).name
            return folder, listing(folder)
        folder = with_card()
        with suppress(errors.CachedRepoTreeNotFoundError):
            return folder, listing(folder)
    warn_once(f"{source}: the hub cannot be reached, so only the files that are in its cache are read")
    return folder, {file.relative_to(folder).as_posix(): file.stat().st_size for file in files_in(folder)}


@contextmanager
def _downloading(source: str) -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.RevisionNotFoundError:
        raise InputError(f"{source}: the data set has no such revision") from None
    except errors.RepositoryNotFoundError:
        raise InputError(f"{source}: there is no such data set, or it needs a token; see `hf auth login`") from None
    except Exception as error:  # The hub's client raises many kinds, for one cause: the files are not to be had.
        cause = without_passwords(error).strip().partition("\n")[0]
        raise InputError(f"{source}: cannot be downloaded: {cause:.200}") from error
