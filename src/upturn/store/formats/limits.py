"""How much of a user's file is read. It is all held in memory."""

from upturn.errors import InputError

MAX_BYTES = 2**30
MAX_ROWS = 5_000_000
MAX_CELLS = 20_000_000  # Of a workbook, where one stray cell far from the rest stands for all the empty ones between.
MAX_DEPTH = 64


def require_size(where: object, size: int, *, unpacked: bool = False) -> None:
    if size > MAX_BYTES:
        what = "unpacked, the file" if unpacked else "the file"
        raise InputError(f"{where}: {what} is larger than the limit of {MAX_BYTES / 2**30:g} GiB")


def require_rows(where: object, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{where}: there are more rows than the limit of {MAX_ROWS:,}")


def too_deep(where: object) -> InputError:
    return InputError(f"{where}: the data is nested too deeply; the limit is {MAX_DEPTH} levels")


def is_too_deep(value: object) -> bool:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        inside = (item for outer in level for item in (outer.values() if isinstance(outer, dict) else outer))
        if not (level := [item for item in inside if isinstance(item, (dict, list))]):
            return False
    return True
