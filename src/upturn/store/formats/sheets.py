"""What every format is read into, and how a header is found among rows of cells."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.formats import limits

HEADER_WITHIN_ROWS = 20
SAMPLE_ROWS = 100
TOTAL = re.compile(r"(grand |sub)?totals?:?|sum(me)?:?|gesamt:?", re.IGNORECASE)
UNIT = re.compile(r"-|\([^\d()]{1,10}\)|\[[^\d\[\]\"']{1,10}\]")


class NoTable(InputError):
    """The file is sound, but holds no table with the columns that were asked for."""


@dataclass(frozen=True)
class Sheet:
    """CSV has only text. Other formats have numbers and None too, and dates in ISO form."""

    name: str  # The sheet's, or the key that JSON has the rows under, or else the file's without its endings.
    header: list[str]  # As spelt. A column that has values and no name is `column_3`.
    records: list[tuple[str, dict[str, Any]]]  # Where each row is, such as "line 3", and its cells by header.
    around: dict[str, Any] = field(default_factory=dict)  # What else is in the JSON object that wraps the rows.


@lru_cache(maxsize=4096)
def column_name(name: str) -> str:
    """As code spells it: `Gold SQL` is `gold_sql`."""
    return re.sub(r"[\s\-]+", "_", unicodedata.normalize("NFC", name).strip().strip('"\ufeff\u200b').strip().lower())


@lru_cache(maxsize=4096)
def bare_name(name: str) -> str:
    """What `taskId`, `Task ID:` and `task_id` have in common."""
    return re.sub(r"[^\w.]|_", "", column_name(name)).strip(".") or name


def matches(names: Iterable[Any], expect: Collection[str]) -> int:
    """How many of the expected columns are among these. `expect` holds bare names."""
    return len({bare_name(name) for name in names if isinstance(name, str) and len(name) < 200}.intersection(expect))


def is_blank(cell: Any) -> bool:
    return cell is None or (isinstance(cell, str) and not cell.strip())


def find_header(rows: Sequence[Sequence[Any]], expect: Collection[str]) -> int | None:
    """The row with most of the expected columns. If none are expected, the first that spans the table."""
    if expect:
        scores = [matches(row, expect) for row in rows[:HEADER_WITHIN_ROWS]]
        return scores.index(max(scores)) if any(scores) else None
    filled = [[place for place, cell in enumerate(row) if not is_blank(cell)] for row in rows[:SAMPLE_ROWS]]
    if not (ends := Counter(places[-1] for places in filled if places)):
        return None
    last = max([end for end in ends if end] or [0], key=lambda end: (ends[end], end))
    first = min(places[0] for places in filled if places and places[-1] == last)
    spanning = (n for n, at in enumerate(filled) if at and (at[-1] >= last or 2 * len(at) > last - first + 1))
    return next(spanning)


def sheet_of(path: Path, name: str, rows: Iterable[tuple[str, list[Any]]], start: int, empty: Any) -> Sheet:
    """Rows of cells with their places, of which number `start` is the header. `empty` fills a short row."""
    remaining = iter(rows)
    for _ in range(start):
        place, cells = next(remaining)
        if sum(not is_blank(cell) for cell in cells) > 2:
            warn_once(f"{path}, {place}: this row is above the header, and is not read")
    place, cells = next(remaining)
    spelt = ["" if is_blank(cell) else str(cell).strip() for cell in cells]
    if twice := [column for column, count in Counter(map(column_name, spelt)).items() if column and count > 1]:
        raise InputError(f"{path}, {place}: there are two columns named {twice[0]}")
    header = [column or f"column_{number}" for number, column in enumerate(spelt, 1)]
    records: list[tuple[str, dict[str, Any]]] = []
    for place, cells in remaining:
        if all(map(is_blank, cells)) or all(map(_repeats, cells + [None] * len(spelt), spelt)):
            continue
        if not records and len(header) > 1 and all(is_blank(c) or UNIT.fullmatch(str(c).strip()) for c in cells):
            warn_once(f"{path}, {place}: this row is taken for the columns' units, and is not read")
            continue
        while cells and len(cells) > len(header) and is_blank(cells[-1]):
            cells.pop()
        header += [f"column_{number + 1}" for number in range(len(header), len(cells))]
        records.append((place, dict(zip(header, cells + [empty] * (len(header) - len(cells)), strict=True))))
        limits.require_rows(path, len(records))
    for column in [column for column in header if column not in spelt]:
        if all(is_blank(record.get(column)) for _, record in records):
            header.remove(column)
            for _, record in records:
                record.pop(column, None)
    return Sheet(name, header, records)


def _repeats(cell: Any, column: str) -> bool:
    """Files that were joined have their header again."""
    return isinstance(cell := cell or "", str) and cell.strip().lstrip("\ufeff").lower() == column.lower()


def without_total(file: Path, sheet: Sheet) -> Sheet:
    """A last row such as `Total,,,512` would become a task, or be counted twice by every sum."""
    place, cells = sheet.records[-1] if len(sheet.records) > 2 else ("", {})
    label, *figures = [str(cell).strip() for cell in cells.values() if not is_blank(cell)] or [""]
    if not (TOTAL.fullmatch(label) and figures and all(re.fullmatch(r"[\W\d]*\d[\W\d]*", text) for text in figures)):
        return sheet
    warn_once(f"{file}, {place}: this row is taken for a total, and is not read")
    return replace(sheet, records=sheet.records[:-1])
