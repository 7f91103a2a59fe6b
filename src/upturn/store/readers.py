"""Readers of users' text files and tables, as editors and spreadsheets really save them."""

import codecs
import csv
import io
import json
import logging
import re
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from upturn.errors import InputError

logger = logging.getLogger(__name__)
MAX_FILE_BYTES = 2**30
HEADER_WITHIN_ROWS = 20
Rows = list[tuple[str, dict[str, Any]]]  # Where each row is, such as "line 3", and its cells.


def read_text(path: Path, *, keep_endings: bool = False) -> str:
    """UTF-8, UTF-16 or Windows-1252, with any line ending. A file with no line feed never keeps its endings."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is larger than the limit of {MAX_FILE_BYTES >> 30} GiB")
        raw = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    try:
        text = raw.decode(encoding := _encoding(raw)).removesuffix("\x1a")
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not valid text; save the file as UTF-8") from None
    if encoding == "cp1252":
        _warn_of_guess(path)
    return text if keep_endings and "\n" in text else text.replace("\r\n", "\n").replace("\r", "\n")


@cache
def _warn_of_guess(path: Path) -> None:
    logger.warning("%s is not UTF-8, and is read as Windows-1252. If its letters look wrong, save it as UTF-8.", path)


def _encoding(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if len(raw) > 1 and (raw[0] == 0) != (raw[1] == 0):
        return "utf-16-be" if raw[0] == 0 else "utf-16-le"
    # A file with any well-formed UTF-8 sequence is UTF-8, perhaps damaged. Windows-1252 would misread it silently.
    return "utf-8-sig" if raw.isascii() or not raw.decode("utf-8", "ignore").isascii() else "cp1252"


def read_json(path: Path, text: str, first_line: int = 1) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {first_line + error.lineno - 1}: this is not JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply or has a huge number") from None


def read_rows(path: Path, expect: tuple[str, ...]) -> Rows:
    """A JSON list, JSON lines or CSV. In CSV, the header is the first row that has one of the `expect` columns."""
    if path.suffix.lower() in (".xlsx", ".xls", ".parquet", ".gz", ".zip"):
        raise InputError(f"{path}: this kind of file is not read; save it as CSV, JSON or JSONL")
    text = read_text(path)
    is_json = path.suffix.lower() in (".json", ".jsonl") or text.lstrip()[:1] in ("[", "{")
    rows = _json_rows(path, text) if is_json else list(_csv_rows(path, text, expect))
    if not rows:
        raise InputError(f"{path}: the file has no rows")
    for place, row in rows:
        if not isinstance(row, dict):
            raise InputError(f"{path}, {place}: expected an object with named fields, but found {row!r:.40}")
    return [(place, {_column(key): value for key, value in row.items()}) for place, row in rows]


def _json_rows(path: Path, text: str) -> list[tuple[str, Any]]:
    if text.lstrip().startswith("["):
        return [(f"item {number}", row) for number, row in enumerate(read_json(path, text), 1)]
    if text.lstrip().partition("\n")[0].strip() == "{":
        raise InputError(f"{path}: expected a JSON list of rows, or one row a line, but found one object")
    lines = enumerate(text.split("\n"), 1)
    return [(f"line {number}", read_json(path, line, number)) for number, line in lines if line.strip()]


def _csv_rows(path: Path, text: str, expect: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    lines = io.StringIO(text).readlines()
    for skipped, line in enumerate(lines[:HEADER_WITHIN_ROWS]):
        for delimiter in ",;\t|":
            header = [_column(cell) for cell in next(csv.reader([line[:10_000]], delimiter=delimiter), [])]
            if len(header) > 1 and set(header) & set(expect):
                yield from _csv_body(path, lines, skipped + 1, header, delimiter)
                return
    if text.strip():
        raise InputError(f"{path}: found no header row with a column named {' or '.join(expect)}")


def _csv_body(path: Path, lines: list[str], first: int, header: list[str], delimiter: str) -> Iterator[tuple[str, Any]]:
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}, line {first}: there are two columns named {twice[0]}")
    reader = csv.reader(lines[first:], delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first + 1
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(f"{path}, line {line}: more cells than columns; quote text that holds {delimiter!r}")
            if any(cell.strip() for cell in cells) and [_column(cell) for cell in cells] != header:
                yield f"line {line}", dict.fromkeys(header, "") | dict(zip(header, cells, strict=False))
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: this is not CSV: {error}") from None


def _column(name: str) -> str:
    return re.sub(r"[\s\-]+", "_", name.strip().strip('"').lower())


def pick(row: Mapping[str, Any], where: str, *names: str, required: bool = False) -> str:
    """The text in the first of these columns that the row has; empty if the cell is."""
    present = [name for name in names if name in row]
    if not present:
        if required:
            raise InputError(f"{where}: there is no {' or '.join(names[:2])}; the row has {', '.join(row):.200}")
        return ""
    value = row[present[0]]
    if isinstance(value, dict | list | bool):
        raise InputError(f"{where}: {present[0]} should be text, but is {value!r:.40}")
    # JSON can spell half of a surrogate pair, which no file or tokenizer takes.
    return "" if value is None else str(value).strip().encode("utf-8", "replace").decode()
