"""CSV and TSV, with whichever delimiter the user's spreadsheet chose."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.formats import limits
from upturn.store.formats.sheets import SAMPLE_ROWS, NoTable, Sheet, find_header, matches, sheet_of

DELIMITERS = "\t;,|"  # Of two that fit equally well, the one that is rarer in text comes first.
_NUMBER = r"-?(\d+|[1-9]\d?\d?([{group} \xa0\u202f]\d\d\d)+)([{mark}]\d+)?(E[-+]\d+)?%?"
WITH_COMMA, WITH_POINT = (re.compile(_NUMBER.format(mark=mark, group=group)) for mark, group in (",.", ".,"))


def read_delimited(path: Path, name: str, text: str, expect: Collection[str]) -> Sheet:
    csv.field_size_limit(limits.MAX_BYTES)
    stated = re.match(r'"?sep=(.)"?[,;\t]*\n', text)
    if stated:
        text = text[stated.end() - 1 :]  # The line stays, empty, so that the others keep their numbers.
    samples = {delimiter: _sample(text, delimiter) for delimiter in (stated[1] if stated else DELIMITERS)}
    headers = {mark: start for mark, rows in samples.items() if (start := find_header(rows, expect)) is not None}
    if not headers:
        raise NoTable(f"{path}: found no header row")
    delimiter = max(headers, key=lambda mark: _fit(samples[mark], headers[mark], expect))
    start = headers[delimiter]
    if (width := len(samples[delimiter][start])) == 1:
        delimiter = "\t" if path.suffix.lower() in (".tsv", ".tab", ".txt") else ","
    if text.count("\n") > limits.MAX_ROWS:  # Counted first, so that a file past the limit takes no memory.
        with suppress(csv.Error):
            limits.require_rows(path, sum(map(any, csv.reader(_lines(text), delimiter=delimiter))) - start - 1)
    # Spaces after a delimiter are padding if the header has them. Otherwise they may be a program's indentation.
    padded = any(cell.startswith(" ") for cell in samples.get(delimiter, [[]] * (start + 1))[start][1:])
    try:
        sheet = sheet_of(path, name, _rows(path, text, delimiter, start, padded, csv.QUOTE_MINIMAL), start, "")
    except InputError:
        # Programs write TSV with no quoting, so that a quote is just a letter. Then every line is a whole row.
        body = (line for line in islice(_lines(text), start, None) if line.strip())
        if delimiter != "\t" or width == 1 or any(line.count("\t") != width - 1 for line in body):
            raise
        return sheet_of(path, name, _rows(path, text, delimiter, start, False, csv.QUOTE_NONE), start, "")
    if expect and delimiter != ",":  # Whoever expects no columns gives them types, and settles the marks then.
        _use_decimal_points(path, sheet, delimiter)
    return sheet


def _use_decimal_points(path: Path, sheet: Sheet, delimiter: str) -> None:
    """A spreadsheet writes semicolons where the comma is the decimal mark. Between tabs, 2,5 may be a list."""
    figures = [
        (place, cells, column, cell.strip())
        for place, cells in sheet.records
        for column, cell in cells.items()
        if len(cell) < 40 and ("," in cell or "." in cell)
    ]
    commas = [entry for entry in figures if WITH_COMMA.fullmatch(entry[3])]
    if not commas or any(WITH_POINT.fullmatch(text) and not WITH_COMMA.fullmatch(text) for *_, text in figures):
        return
    sure = next((entry for entry in commas if not WITH_POINT.fullmatch(entry[3])), None)
    if sure and delimiter == ";":
        warn_once(f"{path}, {sure[0]}: {sure[2]} is {sure[3]}, so the file's numbers are read with a decimal comma")
        for _, cells, column, text in commas:
            cells[column] = re.sub(r"[.\s]", "", text).replace(",", ".")
    else:
        place, _, column, text = sure or commas[0]
        warn_once(f"{path}, {place}: {column} is {text}, and is left so; if a comma is your decimal mark, use .xlsx")


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _sample(text: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(islice(csv.reader(_lines(text[: 2**20]), delimiter=delimiter), SAMPLE_ROWS))
    return rows


def _fit(rows: list[list[str]], start: int, expect: Collection[str]) -> tuple[int, bool, float]:
    """Decimal commas split rows evenly too, but then the header is passed over and a row of data taken for it."""
    header, widths = rows[start], Counter(len(row) for row in rows if row)
    unsplit = any(mark in cell for cell in header for mark in DELIMITERS)
    return matches(header, expect), len(header) > 1, widths[len(header)] / widths.total() / (1 + unsplit)


def _rows(
    path: Path, text: str, delimiter: str, start: int, padded: bool, quoting: int
) -> Iterator[tuple[str, list[str]]]:
    lines = _lines(text)
    above = csv.reader(lines, delimiter=delimiter)  # A title need not be good CSV.
    for cells in islice(above, start):
        yield f"line {above.line_num}", cells
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True, quoting=quoting)  # type: ignore[arg-type]
    line, width = above.line_num + 1, 0
    try:
        for cells in reader:
            width = width or len(cells)
            if any(cell.strip() for cell in cells[width:]):
                raise InputError(f"{path}, line {line}: more cells than columns; quote text that holds {delimiter!r}")
            yield f"line {line}", cells
            line = above.line_num + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: this is not CSV: {error}") from None
