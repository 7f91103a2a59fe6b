"""The image that a cell of a user's table holds or names."""

from pathlib import Path
from typing import Any

from upturn.errors import InputError, without_passwords
from upturn.images.reading import bytes_at

LONGEST_PATH = 1024
BASE64_STARTS = ("iVBORw0KGgo", "/9j/", "R0lGOD", "UklGR")  # PNG, JPEG, GIF and WebP. An icon is as short as a path.


def located(cell: Any, folder: Path, where: str) -> Path | bytes:
    """A path from the table's `folder`, a `data:` address, base64, bytes, or `{bytes, path}` as in `datasets`."""
    if isinstance(cell, dict):
        cell = cell.get("bytes") or cell.get("path") or cell.get("url")
    if isinstance(cell, bytes):
        return cell
    if not isinstance(cell, str) or not cell.strip():
        raise InputError(f"{where}: expected an image or the path of one, but found {cell!r:.40}")
    if (cell := cell.strip()).startswith("data:"):
        return bytes_at(cell, where)
    if "://" in cell[:16]:
        raise InputError(f"{where}: {without_passwords(cell):.80} is not fetched; download it, and give its path")
    if len(cell) > LONGEST_PATH or (cell.startswith(BASE64_STARTS) and "." not in cell):
        return bytes_at(f"data:;base64,{cell}", where)
    paths = [folder / cell, folder / cell.replace("\\", "/")]  # The table may have been made on Windows.
    return next((path for path in paths if _is_there(path)), paths[0])


def _is_there(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
