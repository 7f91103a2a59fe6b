"""Writing files and folders so that a kill or a full disk leaves the old content or the new, and never half of it."""

import json
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from upturn.errors import require_version
from upturn.store.readers import read_json, read_text

REPORT, REPORT_FORMAT = "report.json", 1


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a place for a file or folder, which takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        yield draft
        flush(draft)
        if path.is_dir():  # A rename cannot replace a folder. For an instant, there is neither.
            old = _set_aside(path)
            draft.rename(path)
            remove(old)
        else:
            draft.replace(path)
    finally:
        remove(draft)


def flush(path: Path) -> None:
    """Without this, a machine that loses power can keep a file's new name and not its content."""
    for entry in (path, *path.rglob("*")) if path.is_dir() else (path,):
        if entry.is_file():
            with entry.open("rb") as file:
                os.fsync(file.fileno())


def link_tree(source: Path, target: Path, *, hidden: bool = True) -> None:
    shutil.copytree(source, target, copy_function=link_file, ignore=None if hidden else shutil.ignore_patterns(".*"))


def link_file(source: Path | str, target: Path | str) -> None:
    """A copy that takes no space where files can be linked. Stored files are never changed in place."""
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    Path(target).unlink(missing_ok=True)
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def user_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "upturn"


def discard(folder: Path) -> None:
    """Delete a folder without it ever being there in part."""
    remove(_set_aside(folder))


def _set_aside(folder: Path) -> Path:
    old = folder.with_name(f".{folder.name}.old")
    remove(old)
    return folder.rename(old)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_report(path: Path, values: Mapping[str, Any]) -> None:
    """A stage's figures, as JSON with a format version."""
    write_json(path, {"format": REPORT_FORMAT, **values})


def read_report(path: Path) -> dict[str, Any]:
    return read_versioned(path, REPORT_FORMAT)


def read_versioned(path: Path, newest: int) -> dict[str, Any]:
    """A JSON object of upturn's own, without its format version."""
    values: dict[str, Any] = read_json(path, read_text(path))
    require_version(path, values.pop("format", None) if isinstance(values, dict) else None, newest)
    return values
