"""What the tools and the tasks need to know of a database's tables."""

import re
import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from upturn.envs.sql.naming import column_labels, table_label

JSON_TYPES = {"integer": "integer", "real": "number", "text": "string"}


@dataclass(frozen=True)
class Column:
    name: str
    label: str
    type: str  # As JSON Schema names it.
    required: bool
    writable: bool  # It is not generated.
    parent: tuple[str, str] | None  # The table and column that it alone refers to.


@dataclass(frozen=True)
class Table:
    name: str
    label: str
    stem: str  # Of its tools' names.
    columns: dict[str, Column]  # Without blobs.
    key: tuple[str, ...]
    numbers_itself: bool  # A new row needs no key.

    @property
    def fields(self) -> list[Column]:
        """Those that an update can set."""
        return [column for column in self.columns.values() if column.writable and column.name not in self.key]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def read_tables(connection: sqlite3.Connection) -> dict[str, Table]:
    """Ordinary tables. One whose key is a blob, or that needs an extension, is left out."""
    listed = "SELECT name, wr FROM pragma_table_list WHERE schema = 'main' AND type = 'table' ORDER BY name"
    names = {name: bool(bare) for name, bare in connection.execute(listed) if not name.startswith("sqlite_")}
    spellings = {name.lower(): name for name in names}
    tables: dict[str, Table] = {}
    stems: set[str] = set()
    for name, without_rowid in names.items():
        stem = re.sub(r"\W+", "_", table_label(name))[:50]
        stem = f"{stem}_{len(tables)}" if stem in stems else stem
        with suppress(sqlite3.OperationalError):
            table = _table(connection, name, stem, spellings, without_rowid=without_rowid)
            if set(table.key) <= set(table.columns):
                tables[name] = table
                stems.add(stem)
    return tables


def _table(
    connection: sqlite3.Connection, name: str, stem: str, names: dict[str, str], *, without_rowid: bool
) -> Table:
    listed = 'SELECT name, upper(type), "notnull" AND dflt_value IS NULL, pk, hidden FROM pragma_table_xinfo(?)'
    rows = connection.execute(listed, [name]).fetchall()
    key = tuple(row[0] for row in sorted(rows, key=lambda row: row[3]) if row[3])
    if not key:
        rows, key = [("rowid", "INTEGER", False, 1, 0), *rows], ("rowid",)
    numbers_itself = [row[1] for row in rows if row[3]] == ["INTEGER"] and not without_rowid
    labels, parents = column_labels(name, tuple(row[0] for row in rows)), _parents(connection, name, names)
    columns = {
        column: Column(column, labels[column], kind, required or bool(place), not hidden, parents.get(column.lower()))
        for column, declared, required, place, hidden in rows
        if (kind := _type(connection, name, column, declared))
    }
    return Table(name, table_label(name), stem, columns, key, numbers_itself)


def _type(connection: sqlite3.Connection, table: str, column: str, declared: str) -> str | None:
    """By the values, since SQLite takes any of them for a declared type. None for blobs."""
    some = f"SELECT {quoted(column)} AS v FROM {quoted(table)} WHERE v IS NOT NULL AND v != '' LIMIT 100"
    kinds = {kind for (kind,) in connection.execute(f"SELECT typeof(v) FROM ({some})")}
    if "blob" in kinds or (not kinds and "BLOB" in declared):
        return None
    if "text" not in kinds and re.search("REAL|FLOA|DOUB|DEC|NUM", declared):
        return "number"
    kinds = kinds or {"integer" if "INT" in declared else "text"}
    return next(JSON_TYPES[kind] for kind in ("text", "real", "integer") if kind in kinds)


def _parents(connection: sqlite3.Connection, table: str, names: dict[str, str]) -> dict[str, tuple[str, str]]:
    listed = 'SELECT "from", "table", "to" FROM pragma_foreign_key_list(?) GROUP BY id HAVING count(*) = 1'
    target = "SELECT name FROM pragma_table_info(?1) WHERE iif(?2 IS NULL, pk, name = ?2 COLLATE NOCASE)"
    return {
        column.lower(): (names[parent.lower()], found[0])
        for column, parent, to in connection.execute(listed, [table]).fetchall()
        if parent.lower() in names and (found := connection.execute(target, [parent, to]).fetchone())
    }
