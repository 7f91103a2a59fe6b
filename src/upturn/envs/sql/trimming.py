"""A SQLite database with only what the lists allow. It is built anew, so no index, statistic or free page has more."""

import sqlite3
from contextlib import closing, suppress
from itertools import pairwise
from pathlib import Path

from upturn.envs.sql.access import Access, Name, Relation
from upturn.envs.sql.executor import Result
from upturn.envs.sql.schema import Table, read_schema
from upturn.envs.sql.snapshots import MAX_DUMP_STEPS_PER_STATEMENT
from upturn.envs.sql.syntax import literal, quote, unquote, words
from upturn.errors import InputError


def trim(whole: Path, target: Path, database: str, access: Access) -> None:
    """`whole` is a private copy."""
    with closing(sqlite3.connect(whole, isolation_level=None, cached_statements=0)) as connection:
        connection.text_factory = lambda raw: raw.decode("utf-8", "replace")
        connection.set_progress_handler(lambda: 1, MAX_DUMP_STEPS_PER_STATEMENT)
        tables = {table.name: table for table in read_schema(lambda sql: _run(connection, sql))}
        made = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view')"))
        relations = {(database, name): _relation(connection, database, name, tables, made) for name in tables}
        visible = {name: columns for (_, name), columns in access.visible(relations).items()}
        connection.execute("ATTACH ? AS trimmed", [str(target)])
        connection.execute("PRAGMA trimmed.synchronous = OFF")
        views = []
        for name, columns in visible.items():
            reads = [other for _, other in relations[database, name].reads]
            if reads and all(visible.get(other) == tables[other].columns for other in [name, *reads]):
                views.append(made[name])
                continue
            try:
                _copy(connection, tables[name], columns, visible)
            except sqlite3.Error as error:
                raise InputError(
                    f"{database}: {name} cannot be copied: {error}; add it to env.exclude_tables"
                ) from None
    with closing(sqlite3.connect(target, isolation_level=None)) as connection:
        for view in views:
            connection.execute(view)


def _run(connection: sqlite3.Connection, sql: str) -> Result:
    try:
        return Result([], connection.execute(sql).fetchall())
    except sqlite3.Error as error:
        return Result([], [], str(error))


def _relation(
    connection: sqlite3.Connection, database: str, name: str, tables: dict[str, Table], made: dict[str, str]
) -> Relation:
    table, said = tables[name], [unquote(word).lower() for word in words(made[name])]
    relation = Relation(table.columns, opaque=said[1] == "virtual")  # A full-text table repeats other tables' text.
    for key in table.foreign_keys:
        relation.copies += [
            (a, (database, key.parent), b) for a, b in zip(key.columns, key.parent_columns, strict=True)
        ]
    # SQLite does not say what a generated column is made from.
    generated = connection.execute("SELECT name FROM pragma_table_xinfo(?) WHERE hidden > 1", [name]).fetchall()
    computing = _in_expressions(said)
    inputs = {column for column in table.columns if column.lower() in computing}
    relation.computed = {column: inputs for (column,) in generated}
    if said[1] == "view":
        relation.reads, relation.opaque = _reads(connection, database, name, tables, set(said))
    return relation


def _in_expressions(said: list[str]) -> set[str]:
    """The words in the brackets after AS."""
    found, depth = set(), 0
    for before, word in pairwise(said):
        if depth or (before, word) == ("as", "("):
            depth += (word == "(") - (word == ")")
            found.add(word)
    return found


def _reads(
    connection: sqlite3.Connection, database: str, view: str, tables: dict[str, Table], said: set[str]
) -> tuple[dict[Name, set[str]], bool]:
    """And whether it reads anything but tables and views. The authorizer misses USING and NATURAL, and words miss *."""
    heard: list[tuple[str, str]] = []

    def listen(action: int, table: str | None, column: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and table and column:
            heard.append((table, column))
        return sqlite3.SQLITE_OK

    connection.set_authorizer(listen)
    failed = _run(connection, f"EXPLAIN SELECT * FROM {quote(view)}").error is not None
    connection.set_authorizer(None)
    reads = {
        (database, name): {column for column in table.columns if column.lower() in said or "natural" in said}
        for name, table in tables.items()
        if name.lower() in said and name != view
    }
    for name, column in heard:
        if name in tables and name != view:
            reads.setdefault((database, name), set()).add(column)
    return reads, failed or any(name not in (*tables, "json_each", "json_tree") for name, _ in heard)


def _copy(
    connection: sqlite3.Connection, table: Table, columns: tuple[str, ...], visible: dict[str, tuple[str, ...]]
) -> None:
    def listed(names: tuple[str, ...]) -> str:
        return ", ".join(map(quote, names))

    types = dict(connection.execute("SELECT name, type FROM pragma_table_xinfo(?, 'main')", [table.name]))
    parts = [f"{quote(c)} {_type(types[c])}{_collation(connection, table, c)}".strip() for c in columns]
    if table.primary_key and set(table.primary_key) <= set(columns):
        parts.append(f"PRIMARY KEY ({listed(table.primary_key)})")
    for key in reversed(table.foreign_keys):  # SQLite lists them backwards.
        if set(key.columns) <= set(columns) and set(key.parent_columns) <= set(visible.get(key.parent, ())):
            parent = f"{quote(key.parent)} ({listed(key.parent_columns)})"
            parts.append(f"FOREIGN KEY ({listed(key.columns)}) REFERENCES {parent}")
    connection.execute(f"CREATE TABLE trimmed.{table.sql} ({', '.join(parts)})")
    connection.execute(f"INSERT INTO trimmed.{table.sql} SELECT {listed(columns)} FROM main.{table.sql} NOT INDEXED")
    indexes = connection.execute("SELECT name FROM pragma_index_list(?, 'main') WHERE origin != 'pk'", [table.name])
    for (index,) in indexes.fetchall():
        indexed = tuple(name for (name,) in connection.execute("SELECT name FROM pragma_index_info(?)", [index]))
        if set(indexed) <= set(columns):
            name = quote(f"{table.name}({listed(indexed)})")
            connection.execute(f"CREATE INDEX IF NOT EXISTS trimmed.{name} ON {table.sql} ({listed(indexed)})")


def _type(declared: str) -> str:
    """Outside a STRICT table, ANY would turn text into numbers."""
    return "" if declared.upper() in ("", "ANY") else literal(declared)


def _collation(connection: sqlite3.Connection, table: Table, column: str) -> str:
    """No pragma tells it, but a union compares by that of its first part."""
    probe = f"SELECT {quote(column)} FROM main.{table.sql} WHERE 0 UNION SELECT 'a' UNION SELECT ?"
    for name, other in (("NOCASE", "A"), ("RTRIM", "a ")):
        with suppress(sqlite3.Error):  # It has one of its application's own.
            if len(connection.execute(probe, [other]).fetchall()) == 1:
                return f" COLLATE {name}"
    return ""
