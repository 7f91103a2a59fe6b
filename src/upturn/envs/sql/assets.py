"""From the databases of a source to their files in the assets."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.envs.sql.access import Access
from upturn.envs.sql.generator import generate
from upturn.envs.sql.options import TaskOptions
from upturn.envs.sql.snapshots import files_of, snapshot
from upturn.envs.sql.sources import find_databases, find_tables
from upturn.envs.sql.spreadsheets import load_tables
from upturn.envs.sql.trimming import trim
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.store.readers import unpacked_name

Writer = Callable[[Path], None]  # It is given a file that does not exist yet.


def database_path(assets: Path, name: str) -> Path:
    return assets / f"{name}.sqlite"


def writers(options: TaskOptions, access: Access) -> dict[str, Writer]:
    """For each database of a source that is not a server, by its name."""
    whole: dict[str, Writer]
    if options.source is None:
        names = [f"db{number:04}" for number in range(options.databases)]
        whole = {name: partial(generate, rng=Random(seed_of(options.seed, name))) for name in names}
    elif files := _tables(options, source := Path(options.source)):
        name = source.resolve().name if source.is_dir() else unpacked_name(source).stem
        return {name: partial(load_tables, files, database=name, access=access, mark=options.decimal_mark)}
    else:
        whole = {name: partial(snapshot, path) for name, path in find_databases(source).items()}
    return {name: partial(_trimmed, write, name, access) for name, write in whole.items()} if access else whole


def write_databases(options: TaskOptions, chosen: Mapping[str, Writer], assets: Path) -> None:
    """In place of any that an earlier call left there."""
    originals = set(database_files(options))
    for name, write in chosen.items():
        if (target := database_path(assets, name)).resolve() in originals:
            raise InputError(f"{target}: its private copy would replace it; keep the assets apart from env.source")
        target.unlink(missing_ok=True)
        write(target)


def database_files(options: TaskOptions) -> list[Path]:
    """Of a source that is not a server."""
    if options.source is None:
        return []
    source = Path(options.source)
    return _tables(options, source) or [file for path in find_databases(source).values() for file in files_of(path)]


def _tables(options: TaskOptions, source: Path) -> list[Path]:
    questions = [Path(file).resolve() for file in options.question_files()]
    return [file for file in find_tables(source) if not any(file.resolve().is_relative_to(q) for q in questions)]


def _trimmed(write: Writer, name: str, access: Access, target: Path) -> None:
    with TemporaryDirectory() as folder:  # Not among the assets, even for a moment.
        write(whole := Path(folder, "whole.sqlite"))
        trim(whole, target, name, access)
