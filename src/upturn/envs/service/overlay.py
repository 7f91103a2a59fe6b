"""An episode's private view of a database that all episodes share and none can change."""

from collections.abc import Callable, Iterator
from typing import Any

Key = str | int
Row = dict[str, Any]
Change = tuple[str, Key, str | None, Any]  # Table, key, field and its new value. A deleted row has no field.


class Overlay:
    """It holds only the rows that were written, so a fork or a comparison costs the same for any size of database.

    Rows are shared with forks and with the original: `put` a new one, and never change one in place.
    """

    def __init__(self, original: Callable[[str, Key], Row | None]) -> None:
        self._original = original
        self._written: dict[tuple[str, Key], Row | None] = {}

    def get(self, table: str, key: Key) -> Row | None:
        return self._written[table, key] if (table, key) in self._written else self._original(table, key)

    def put(self, table: str, key: Key, row: Row | None) -> None:
        """None deletes."""
        self._written[table, key] = row

    def written(self, table: str) -> dict[Key, Row | None]:
        return {key: row for (name, key), row in self._written.items() if name == table}

    def fork(self) -> "Overlay":
        other = Overlay(self._original)
        other._written = dict(self._written)
        return other

    def changes(self) -> list[Change]:
        """Equal for equal states, however they were reached. A write that was undone leaves none."""
        return sorted(self._differences(), key=lambda change: repr(change[:3]))

    def _differences(self) -> Iterator[Change]:
        for (table, key), row in self._written.items():
            before = self._original(table, key)
            if row is None and before is not None:
                yield table, key, None, None
            elif row is not None:
                old = before or {}
                fields = (field for field in {*row, *old} if row.get(field) != old.get(field))
                yield from ((table, key, field, row.get(field)) for field in fields)
