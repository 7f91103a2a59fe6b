"""Excel workbooks, new and old. A cell is read as what was typed into it, as far as that can be told."""

import io
import re
import zipfile
from collections.abc import Collection, Iterator
from datetime import date, datetime, time, timedelta
from fractions import Fraction
from pathlib import Path
from typing import Any

import openpyxl
import xlrd
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel
from openpyxl.utils.escape import unescape

from upturn.errors import InputError
from upturn.notices import no_warnings, warn_once
from upturn.store.formats import limits
from upturn.store.formats.cells import Doubtful, Shown, iso
from upturn.store.formats.sheets import NoTable, Sheet, find_header, is_blank, sheet_of
from upturn.store.formats.text import with_line_feeds

LONGEST_TEXT = 32_767
AS_TEXT = "format the column as text and enter it again"
Grid = list[list[Any]]


def read_excel(path: Path, raw: bytes, expect: Collection[str]) -> list[Sheet]:
    try:
        with no_warnings():  # Of styles and extensions, which hold no values.
            grids = dict(_xlsx(path, raw) if raw.startswith(b"PK") else _xls(path, raw))
    except InputError:
        raise
    except Exception as error:  # Both libraries raise many kinds, for one cause.
        raise InputError(f"{path}: the workbook is damaged, or locked with a password: {error!s:.200}") from None
    sheets, others = [], []
    for name, grid in grids.items():
        if (start := find_header(grid, expect)) is not None:
            sheet = f"sheet {name}, " if len(grids) > 1 else ""
            rows = ((f"{sheet}row {number}", cells) for number, cells in enumerate(grid, 1))
            sheets.append(sheet_of(path, name, rows, start, None))
        elif not all(is_blank(cell) for cells in grid for cell in cells):
            others.append(name)
    if others and not sheets:
        raise NoTable(f"{path}: found no header row")
    for name in others:
        warn_once(f"{path}: sheet {name} has none of the columns that are needed, and is not read")
    return sheets


def _xlsx(path: Path, raw: bytes) -> Iterator[tuple[str, Grid]]:
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.require_size(path, sum(member.file_size for member in archive.infolist()), unpacked=True)
        if "xl/workbook.xml" not in archive.namelist():
            raise NoTable(f"{path}: this kind of file is not read; unpack it, or save it as .xlsx or CSV")
    # One view of a workbook has the formulas and another their results. The second is read only if there are any.
    book = openpyxl.load_workbook(io.BytesIO(raw), read_only=True)
    results = None
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            warn_once(f"{path}: sheet {sheet.title} is hidden, and is not read")
            continue
        grid: Grid = []
        formulas = set()
        for row, cells in enumerate(_cells(path, sheet)):
            grid.append([_xlsx_value(cell) for cell in cells])
            formulas |= {(row, column) for column, cell in enumerate(cells) if cell.data_type == "f"}
        if formulas:
            results = results or openpyxl.load_workbook(io.BytesIO(raw), read_only=True, data_only=True)
            for row, cells in enumerate(_cells(path, results[sheet.title])):
                for column in (column for column in range(len(cells)) if (row, column) in formulas):
                    if cells[column].value is None and cells[column].data_type != "str":
                        raise InputError(
                            f"{path}, sheet {sheet.title}, cell {get_column_letter(column + 1)}{row + 1}: the formula "
                            f"was never computed; open the file in a spreadsheet and save it, or {AS_TEXT}"
                        )
                    grid[row][column] = _xlsx_value(cells[column])
        for cell_range in _merged(raw, sheet):
            _fill_down(grid, *cell_range)
        yield sheet.title, grid


def _cells(path: Path, sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # Some programs state a wrong size, and the rows past it would be lost.
    count = 0
    for cells in sheet.iter_rows():
        if (count := count + len(cells) + 1) > limits.MAX_CELLS:
            raise InputError(f"{path}: sheet {sheet.title} has more cells than the limit of {limits.MAX_CELLS:,}")
        yield cells


def _merged(raw: bytes, sheet: Any) -> Iterator[tuple[int, int, int]]:
    """openpyxl does not tell of merged cells when it streams a sheet."""
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        xml = archive.read(sheet._worksheet_path)
    for letters, first, last in re.findall(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"', xml):
        yield openpyxl.utils.column_index_from_string(letters.decode()) - 1, int(first) - 1, int(last)


def _fill_down(grid: Grid, column: int, first: int, end: int) -> None:
    """A cell that is merged over several rows belongs to each of them."""
    for cells in grid[first + 1 : end]:
        if column < len(grid[first]) and not all(map(is_blank, cells)):
            cells.extend([None] * (column + 1 - len(cells)))
            cells[column] = grid[first][column]


def _xlsx_value(cell: Any) -> Any:
    if cell.value is None or cell.data_type == "f":
        return None
    if cell.data_type == "e":
        return _error(cell.value)
    return _text(unescape(cell.value)) if isinstance(cell.value, str) else _typed(cell.value, cell.number_format)


def _xls(path: Path, raw: bytes) -> Iterator[tuple[str, Grid]]:
    book = xlrd.open_workbook(file_contents=raw, formatting_info=True, ragged_rows=True, logfile=io.StringIO())

    def value(cell: Any) -> Any:
        form = book.format_map[book.xf_list[cell.xf_index].format_key].format_str or ""
        match cell.ctype:
            case xlrd.XL_CELL_TEXT:
                return _text(cell.value)
            case xlrd.XL_CELL_NUMBER:
                return _typed(cell.value, form)
            case xlrd.XL_CELL_DATE:
                epoch = MAC_EPOCH if book.datemode else WINDOWS_EPOCH
                return _typed(from_excel(cell.value, epoch, timedelta=form.startswith("[h")), form)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
            case xlrd.XL_CELL_ERROR:
                return _error(xlrd.error_text_from_code.get(cell.value, "#N/A"))
        return None

    for sheet in book.sheets():
        if sheet.visibility:
            warn_once(f"{path}: sheet {sheet.name} is hidden, and is not read")
            continue
        grid = [[value(cell) for cell in cells] for cells in sheet.get_rows()]
        for first, end, column, _ in sheet.merged_cells:
            _fill_down(grid, column, first, end)
        yield sheet.name, grid


def _error(code: str) -> Doubtful:
    return Doubtful.of(code, f"is the spreadsheet's error {code}; mend the formula, or {AS_TEXT}")


def _text(text: str) -> str:
    if len(text) == LONGEST_TEXT:
        return Doubtful.of(text, f"was cut at Excel's limit of {LONGEST_TEXT:,} characters; use JSONL or Parquet")
    return with_line_feeds(text)


def _typed(value: Any, form: str) -> Any:
    form = re.sub(r'"[^"]*"|\[[^\]]*\]|\\.|_.', "", form.partition(";")[0]).lower()  # Literal text and colours.
    if isinstance(value, date):
        text = iso(value.date() if isinstance(value, datetime) and value.time() == time() else value)
        if re.fullmatch(r"d+-?mmm|mmm-?d+", form):  # What Excel makes of 3/4 and 1-2.
            return Doubtful.of(text, f"is the date {text}, which Excel may have made of a fraction; {AS_TEXT}")
        return text
    if isinstance(value, time | timedelta):
        return iso(value).removesuffix("" if "s" in form else ":00").removeprefix("0" * form.startswith("h:"))
    return value if isinstance(value, bool) else _number(value, form)


def _number(value: float, form: str) -> Any:
    number = float(f"{value:.15g}")  # Excel has 15 digits; what follows is the noise of binary fractions.
    if form.endswith("%"):
        return Shown.of(number, f"{value * 100:.15g}%")
    if "?/" in form and not number.is_integer():
        return Shown.of(number, str(Fraction(number).limit_denominator(10**6)))
    if not number.is_integer():
        return number
    if abs(number) >= 10**15:
        return Doubtful.of(str(int(value)), f"has more digits than the 15 that Excel keeps; {AS_TEXT}")
    return f"{int(number):0{len(form)}}" if re.fullmatch("00+", form) else int(number)
