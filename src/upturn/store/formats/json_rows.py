"""Rows in JSON: a list, one a line, under a key of an object, or by column."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.formats.sheets import SAMPLE_ROWS, NoTable, Sheet, bare_name, matches, sheet_of
from upturn.store.formats.text import read_json, read_json_value

_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")  # Files that were joined keep their byte order marks.


def read_json_rows(path: Path, name: str, text: str, expect: Collection[str], *, by_line: bool) -> list[Sheet]:
    """With `by_line`, a lone object is a row, whatever it holds."""
    if text.count("\n") > limits.MAX_ROWS:
        limits.require_rows(path, text.count("\n{"))
    values = list(_values(path, text))
    if "messages" in expect:  # A conversation may stand by itself, as a bare list.
        values = [(place, _chats_as_rows(value)) for place, value in values]
    if len(values) != 1:
        return [_sheet(path, name, values)]
    whole = values[0][1]
    if isinstance(whole, list):
        return [_listed(path, name, whole, "")]
    if not isinstance(whole, dict) or (by_line and matches(whole, expect)):
        return [_sheet(path, name, values)]
    return _unwrapped(path, name, whole, expect) or [_sheet(path, name, values)]


def _chats_as_rows(value: Any) -> Any:
    def as_row(item: Any) -> Any:
        is_chat = isinstance(item, list) and item and isinstance(item[0], dict) and item[0].keys() & {"role", "from"}
        return {"messages": item} if is_chat else item

    return list(map(as_row, value)) if isinstance(value := as_row(value), list) else value


def _values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """One after another. They need not be one a line: `jq` spreads each over several."""
    line, counted, end, one_a_line = 1, 0, 0, False
    while (start := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = read_json_value(path, text, start)
        except InputError:
            own = text[start:].partition("\n")[0]
            if one_a_line or (len(own) > 2 and text.startswith("\n{", start + len(own))):
                read_json(path, own, line)  # A line that is cut short is at fault, and not the one after it.
            raise
        one_a_line = text.find("\n", start, end) < 0
        yield f"line {line}", value


def _sheet(path: Path, name: str, rows: Iterable[tuple[str, Any]]) -> Sheet:
    records = list(rows)
    limits.require_rows(path, len(records))
    header: dict[str, Any] = {}
    for number, (place, row) in enumerate(records):
        if not isinstance(row, dict):
            kind = InputError if number else NoTable
            raise kind(f"{path}, {place}: expected an object with named fields, but found {row!r:.40}")
        header |= row
    return Sheet(name, list(header), records)


def _listed(path: Path, name: str, items: list[Any], under: str) -> Sheet:
    rows = [(f"{under}item {number}", item) for number, item in enumerate(items, 1)]
    if len(items) > 1 and all(isinstance(item, list) for item in items) and all(isinstance(c, str) for c in items[0]):
        return sheet_of(path, name, rows, 0, None)
    return _sheet(path, name, rows)


def _unwrapped(path: Path, name: str, whole: dict[str, Any], expect: Collection[str]) -> list[Sheet]:
    """Whichever reading has most of the expected columns. No sheet, if the object is itself a row."""
    own = matches(whole, expect)
    columns, data = whole.get("columns"), whole.get("data")  # As in pandas' `split`.
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        rows = [(f"item {number}", row) for number, row in enumerate([columns, *data])]
        return [sheet_of(path, name, rows, 0, None)]
    lists = dict(_lists_in(whole, "", 3))
    scores = {key: _score(items, expect) for key, items in lists.items()}
    if lists and (not expect or max(scores.values()) >= max(own, 1)):
        # Not pandas' `schema.fields`, which may happen to have one of the names.
        tables = {key: items for key, items in lists.items() if scores[key] or not expect}
        tables = {key: items for key, items in tables.items() if key != "schema.fields"}
        sheets = [_listed(path, key if len(tables) > 1 else name, items, f"{key}, ") for key, items in tables.items()]
        around = {key: value for key, value in whole.items() if key not in tables}
        return [replace(sheet, around=around) for sheet in sheets]
    values = list(whole.values())
    if values and all(isinstance(value, dict) for value in values):
        if _score(values, expect) > own:
            return [_sheet(path, name, ((f"key {key}", {"id": key} | row) for key, row in whole.items()))]
        if all(value.keys() == values[0].keys() for value in values) and (len(values) > 1 or "0" in values[0]):
            by_index = ((f"key {key}", {column: cells[key] for column, cells in whole.items()}) for key in values[0])
            return [_sheet(path, name, by_index)]
    wanted = [value for key, value in whole.items() if not expect or bare_name(key) in expect]
    if wanted and all(isinstance(value, list) for value in values) and not all(map(_holds_objects, wanted)):
        if len({len(value) for value in values}) > 1:
            lengths = ", ".join(f"{key} has {len(value)}" for key, value in whole.items())
            raise InputError(f"{path}: the columns differ in length: {lengths:.200}")
        return [_listed(path, name, [dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)], "")]
    return []


def _lists_in(whole: dict[str, Any], under: str, levels: int) -> Iterator[tuple[str, list[Any]]]:
    for key, value in whole.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield under + key, value
        elif isinstance(value, dict) and levels > 1 and len(whole) <= 20 and not key.isdigit():
            yield from _lists_in(value, f"{under}{key}.", levels - 1)


def _holds_objects(items: list[Any]) -> bool:
    return all(isinstance(item, dict) for item in items)


def _score(items: list[Any], expect: Collection[str]) -> int:
    return matches({key for item in islice(items, SAMPLE_ROWS) if isinstance(item, dict) for key in item}, expect)
