"""One private copy of a database, which all its episodes share.

An episode is its list of writes. Each call replays them in a transaction that is then rolled back, so SQLite itself
enforces constraints and runs triggers, and neither an episode nor a fork costs a copy.
"""

import json
import re
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import islice
from math import isfinite
from pathlib import Path
from typing import Any

from upturn.envs.service.desk import Refused
from upturn.envs.service.overlay import Key, Row
from upturn.envs.service.tables.schema import Table, quoted, read_tables

Write = tuple[str, tuple[Any, ...]]  # A statement and its parameters.
MAX_STEPS = 10**7  # Of SQLite's virtual machine, for one call.
MAX_VALUE_BYTES = 2**26
NOW = "2030-01-01 12:00:00"  # Defaults and triggers see this time, so that equal calls give equal states.


class Database:
    def __init__(self, path: Path) -> None:
        self._connection = connection = sqlite3.connect("", isolation_level=None, check_same_thread=False)
        self._calendar = sqlite3.connect(":memory:", check_same_thread=False)
        self._touched: set[tuple[str, Key]] = set()
        self._indexed: set[tuple[str, str]] = set()
        connection.text_factory = partial(str, encoding="utf-8", errors="replace")
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as stored:
            stored.backup(connection)
        self._undefer_foreign_keys()
        self._stop_the_clock()
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        connection.execute("PRAGMA foreign_keys = ON")
        connection.create_function("upturn_touched", -1, self._touch)
        self.tables = read_tables(connection)
        self._names = list(self.tables)
        for number, table in enumerate(self.tables.values()):
            self._watch(number, table)
            for column in table.columns.values():
                if column.parent:  # Or every deletion of a parent would read this whole table.
                    self._index(table, quoted(column.name))

    def close(self) -> None:
        self._connection.close()
        self._calendar.close()

    def row(self, table: str, key: Key) -> Row | None:
        """As it is in the transaction, if one is open."""
        described = self.tables[table]
        where = " AND ".join(f"{quoted(name)} IS ?" for name in described.key)
        return next(self._select(described, f"WHERE {where}", json.loads(str(key))), None)

    def sample(self, table: Table, count: int) -> list[Row]:
        """Rows at even distances over the whole table."""
        (size,) = self._connection.execute(f"SELECT count(*) FROM {quoted(table.name)}").fetchone()
        stride = max(1, -(-size // count))
        return list(self._select(table, f"ORDER BY {', '.join(map(quoted, table.key))}", (), stride))

    def find(self, writes: Sequence[Write], table: Table, wanted: Mapping[str, Any], limit: int) -> list[Row]:
        """Text is compared without regard to the case of ASCII letters."""
        for name in wanted:
            if (name,) != table.key or not table.numbers_itself:
                self._index(table, f"{quoted(name)} COLLATE NOCASE")
        where = " AND ".join(f"{quoted(name)} = ? COLLATE NOCASE" for name in wanted) or "1"
        clauses = f"WHERE {where} ORDER BY {', '.join(map(quoted, table.key))} LIMIT {limit}"
        with self._after(writes):
            return list(self._select(table, clauses, list(wanted.values())))

    def write(self, writes: Sequence[Write], write: Write) -> dict[tuple[str, Key], Row | None]:
        """Every row that one more write touches, be it through a trigger or a cascade, as it then is."""
        with self._after(writes):
            self._touched.clear()
            if not self._connection.execute(*write).rowcount:
                raise Refused("no such row")
            return {place: self.row(*place) for place in sorted(self._touched)}

    @contextmanager
    def _after(self, writes: Sequence[Write]) -> Iterator[None]:
        connection, left = self._connection, iter(range(100))
        connection.execute("BEGIN")
        connection.set_progress_handler(lambda: next(left, None) is None, MAX_STEPS // 100)
        try:
            for write in writes:
                connection.execute(*write)
            yield
        except (sqlite3.Error, OverflowError, UnicodeEncodeError) as error:
            raise Refused(error) from None
        finally:
            connection.set_progress_handler(None, 0)
            connection.rollback()

    def _select(self, table: Table, clauses: str, values: Sequence[Any], stride: int = 1) -> Iterator[Row]:
        query = f"SELECT {', '.join(map(quoted, table.columns))} FROM {quoted(table.name)} {clauses}"
        with closing(self._connection.execute(query, values)) as cursor:
            for row in islice(cursor, 0, None, stride):
                yield dict(zip(table.columns, map(_as_json, row), strict=True))

    def _index(self, table: Table, column: str) -> None:
        if (table.name, column) not in self._indexed:
            self._indexed.add((table.name, column))
            name = f"upturn_{len(self._indexed)}"
            with suppress(sqlite3.OperationalError):  # Such as for a collation that only the user's program has.
                self._connection.execute(f"CREATE INDEX {name} ON {quoted(table.name)} ({column})")
                self._connection.execute(f"ANALYZE {name}")  # So that a lookup takes its most selective index.

    def _watch(self, number: int, table: Table) -> None:
        for event, sides in {"INSERT": ["NEW"], "UPDATE": ["OLD", "NEW"], "DELETE": ["OLD"]}.items():
            keys = (", ".join(f"{side}.{quoted(name)}" for name in table.key) for side in sides)
            notes = ", ".join(f"upturn_touched({number}, {key})" for key in keys)
            self._connection.execute(
                f"CREATE TEMP TRIGGER upturn_{event}_{number} AFTER {event} ON main.{quoted(table.name)} "
                f"BEGIN SELECT {notes}; END"
            )

    def _touch(self, number: int, *key: Any) -> None:
        self._touched.add((self._names[number], json.dumps(list(map(_as_json, key)))))

    def _undefer_foreign_keys(self) -> None:
        """Nothing is ever committed, so a deferred key would never be checked. Django defers them all."""
        connection, deferred = self._connection, re.compile(r"\bINITIALLY\s+DEFERRED\b", re.IGNORECASE)
        connection.execute("PRAGMA writable_schema = ON")
        for name, sql in connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
            if deferred.search(sql):
                connection.execute("UPDATE sqlite_master SET sql = ? WHERE name = ?", [deferred.sub("", sql), name])
        connection.execute("PRAGMA writable_schema = RESET")

    def _stop_the_clock(self) -> None:
        def stopped(name: str) -> Callable[..., Any]:
            def function(*given: Any) -> Any:
                values = [NOW if str(value).lower() == "now" else value for value in given]
                if len(values) == (1 if name == "strftime" else 0):  # With no time given, it is now.
                    values.append(NOW)
                return self._calendar.execute(f"SELECT {name}({', '.join('?' * len(values))})", values).fetchone()[0]

            return function

        names = {name: name for name in ("date", "time", "datetime", "julianday", "strftime", "unixepoch")}
        names |= {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
        for name, meant in names.items():
            self._connection.create_function(name, -1, stopped(meant), deterministic=True)


def _as_json(value: Any) -> Any:
    return repr(value) if isinstance(value, bytes) or (isinstance(value, float) and not isfinite(value)) else value
