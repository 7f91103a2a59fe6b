"""Readers of users' text files and tables, as editors and spreadsheets really save them."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.store.formats.cells import as_text
from upturn.store.formats.delimited import read_delimited
from upturn.store.formats.json_rows import read_json_rows
from upturn.store.formats.sheets import NoTable, Sheet, bare_name, column_name, without_total
from upturn.store.formats.text import PACKED_ENDINGS, decode, read_bytes, read_json, read_text

__all__ = ["NoTable", "Rows", "Sheet", "is_table", "pick", "read_json", "read_rows", "read_sheets", "read_text"]
LINE_ENDINGS = (".jsonl", ".ndjson", ".jsonlines")
DELIMITED_ENDINGS = (".csv", ".tsv", ".tab")
BINARY_ENDINGS = (".xlsx", ".xlsm", ".xls", ".parquet", ".pq", ".arrow", ".feather")
Rows = list[tuple[str, dict[str, Any]]]  # Where each row is, such as "line 3", and its cells.


def unpacked_name(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in PACKED_ENDINGS else path


def is_table(path: Path) -> bool:
    """By its name."""
    return unpacked_name(path).suffix.lower() in (".json", *LINE_ENDINGS, *DELIMITED_ENDINGS, *BINARY_ENDINGS)


def read_sheets(path: Path, expect: Collection[str] = ()) -> list[Sheet]:
    """The tables in a file. Its content says its format, since a name is often wrong.

    `expect` has names of columns, by which a header is told from a title and rows from what wraps them.
    """
    wanted = {bare_name(part) for name in expect for part in (name, name.partition(".")[0])}
    try:
        return [without_total(path, sheet) for sheet in _read(path, wanted)]
    except NoTable as error:
        if not expect or not str(error).endswith("no header row"):
            raise
        raise NoTable(f"{error} with a column named {' or '.join(list(dict.fromkeys(expect))[:6])}") from None


def _read(path: Path, expect: set[str]) -> list[Sheet]:
    raw, name, ending = read_bytes(path), unpacked_name(path).stem, unpacked_name(path).suffix.lower()
    if raw.startswith((b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")):
        from upturn.store.formats.arrow import read_arrow

        return [read_arrow(path, name, raw)]
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from upturn.store.formats.excel import read_excel

        return read_excel(path, raw, expect)
    if raw.startswith(b"version https://git-lfs"):
        raise InputError(f"{path}: this is Git LFS's pointer to the file; fetch the file with `git lfs pull`")
    if raw.startswith((b"%PDF", b"SQLite format", b"\x28\xb5\x2f\xfd", b"\x80\x04", b"\x80\x05", b"7z\xbc")):
        raise NoTable(f"{path}: this kind of file is not read as a table; use CSV, Excel, JSON, JSONL or Parquet")
    text = _unfenced(decode(path, raw))
    del raw
    if not (start := text[:4096].lstrip() or text.lstrip()):
        return []
    # SQL Server and Power BI put the names of a header in square brackets.
    if ending in (".json", *LINE_ENDINGS) or (start[0] in "[{" and not re.match(r"\[[^\W\d]|\[[\w ]+\].", start)):
        return read_json_rows(path, name, text, expect, by_line=ending in LINE_ENDINGS)
    return [read_delimited(path, name, text, expect)]


def _unfenced(text: str) -> str:
    """A table that was copied from a chat has Markdown's fence around it. The lines keep their numbers."""
    fence = re.match(r"\s*(```\w*) *\n", text)
    if not fence or not text.rstrip().endswith("\n```"):
        return text
    return text.replace(fence[1], "", 1).rstrip().removesuffix("```")


def read_rows(path: Path, expect: Collection[str] = ()) -> Rows:
    """The rows of all its tables, with the names of columns in lower case and with `_` for spaces."""
    rows = [row for sheet in read_sheets(path, expect) for row in rows_of(path, sheet, expect)]
    if not rows:
        raise NoTable(f"{path}: the file has no rows")
    return rows


def rows_of(path: Path, sheet: Sheet, expect: Collection[str]) -> Rows:
    """An expected column gets the expected spelling, so that `groundTruth` is `ground_truth`."""
    spellings = {bare_name(name): column_name(name) for name in reversed(list(expect))}
    names = {column: column_name(column) for column in sheet.header}
    taken = set(names.values())
    for column in sheet.header:
        if (spelling := spellings.get(bare_name(column))) and spelling not in taken:
            names[column] = spelling
            taken.add(spelling)
    if all(column == name for column, name in names.items()):
        return sheet.records
    rows = [(place, {names[column]: cell for column, cell in cells.items()}) for place, cells in sheet.records]
    for (place, row), (_, cells) in zip(rows, sheet.records, strict=True):
        if len(row) < len(cells) and (lost := [column for column in cells if row[names[column]] != cells[column]]):
            raise InputError(f"{path}, {place}: there are two columns named {names[lost[0]]}")
    return rows


def pick(row: Mapping[str, Any], where: str, *names: str, required: bool = False, indented: bool = False) -> str:
    """The text in the first of these columns that the row has; empty if the cell is.

    With `indented`, the first line keeps its indentation, as a program's must.
    """
    name = next((name for name in names if name in row), None)
    if name is None:
        if required:
            raise InputError(f"{where}: there is no {' or '.join(names[:2])}; the row has {', '.join(row):.200}")
        return ""
    text = as_text(row[name], where, name)
    if not indented:
        return text.strip()
    return text[text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1 :].rstrip()
