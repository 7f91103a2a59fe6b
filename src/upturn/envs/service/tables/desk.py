"""Tools derived from a schema: find, update, add and delete for a table, and find for the tables that it refers to."""

import json
from collections.abc import Iterable, Sequence
from typing import Any

from upturn.envs.service.desk import Desk, Refused
from upturn.envs.service.overlay import Overlay, Row
from upturn.envs.service.tables.database import Database, Write
from upturn.envs.service.tables.schema import Column, Table, quoted
from upturn.tools import Tool

INSTRUCTION = "Serve the user. Ask for what you lack. At the end, answer or say Done."
SHOWN_ROWS, SHOWN_CHARS = 5, 200


class TableDesk(Desk):
    def __init__(self, database: Database, names: Sequence[str]) -> None:
        super().__init__(INSTRUCTION, Overlay(database.row))
        self.database = database
        self.writes: tuple[Write, ...] = ()
        own = [database.tables[name] for name in names]
        related = [parent for table in own for parent in parents_of(table, database).values()]
        offered = [(_finder(table), table) for table in [*own, *related]]
        offered += [(tool, table) for table in own for tool in _writers(table)]
        self._offered = {tool.name: (tool, table) for tool, table in offered}

    @property
    def tools(self) -> dict[str, Tool]:
        return {name: tool for name, (tool, _) in self._offered.items()}

    def act(self, name: str, arguments: dict[str, Any]) -> str:
        verb, table = name.partition("_")[0], self._offered[name][1]
        if verb == "find":
            rows = self.database.find(self.writes, table, arguments, SHOWN_ROWS + 1)
            more = ["There are more."] if len(rows) > SHOWN_ROWS else []
            return "\n".join([*map(_shown, rows[:SHOWN_ROWS]), *more]) or "No row matches."
        write = _statement(verb, table, arguments)
        touched = self.database.write(self.writes, write)
        self.writes += (write,)
        for (where, key), row in touched.items():
            self.state.put(where, key, row)
        added = [row for (where, _), row in touched.items() if verb == "add" and where == table.name and row]
        return _shown(added[0]) if added else "OK"


def parents_of(table: Table, database: Database) -> dict[str, Table]:
    """By the column that refers to each."""
    links = {column.name: column.parent for column in table.columns.values() if column.parent}
    parents = {name: (database.tables.get(parent), target) for name, (parent, target) in links.items()}
    return {name: parent for name, (parent, target) in parents.items() if parent and target in parent.columns}


def _finder(table: Table) -> Tool:
    return _tool("find", table, "Rows with these values; give any.", table.columns.values(), ())


def _writers(table: Table) -> list[Tool]:
    key = [table.columns[name] for name in table.key]
    given = table.fields if table.numbers_itself else [*key, *table.fields]
    update = _tool("update", table, f"Give {' and '.join(table.key)}, and what changes.", [*key, *table.fields], key)
    return [
        *([update] if table.fields else []),
        _tool("add", table, "Add a row.", given, [column for column in given if column.required]),
        _tool("delete", table, "Delete a row.", key, key),
    ]


def _tool(verb: str, table: Table, description: str, columns: Iterable[Column], required: Iterable[Column]) -> Tool:
    parameters = {
        "type": "object",
        "properties": {column.name: {"type": column.type} for column in columns},
        "required": [column.name for column in required],
        "additionalProperties": False,
    }
    return Tool(f"{verb}_{table.stem}", description, parameters)


def _statement(verb: str, table: Table, arguments: dict[str, Any]) -> Write:
    name = quoted(table.name)
    if verb == "add":
        if not arguments:
            raise Refused("no value is given")
        columns, marks = ", ".join(map(quoted, arguments)), ", ".join("?" * len(arguments))
        return f"INSERT INTO {name} ({columns}) VALUES ({marks})", tuple(arguments.values())
    where, key = " AND ".join(f"{quoted(part)} = ?" for part in table.key), [arguments[part] for part in table.key]
    if verb == "delete":
        return f"DELETE FROM {name} WHERE {where}", tuple(key)
    changes = {column: value for column, value in arguments.items() if column not in table.key}
    if not changes:
        raise Refused("no change is given")
    settings = ", ".join(f"{quoted(column)} = ?" for column in changes)
    return f"UPDATE {name} SET {settings} WHERE {where}", (*changes.values(), *key)


def _shown(row: Row) -> str:
    cut = {n: v[:SHOWN_CHARS] + "..." if isinstance(v, str) and len(v) > SHOWN_CHARS else v for n, v in row.items()}
    return json.dumps({name: value for name, value in cut.items() if value is not None}, ensure_ascii=False)
