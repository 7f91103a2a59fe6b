"""Which tables and columns may be seen: the user's lists, and all that would give away what they hide."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated

from pydantic import Field

from upturn.errors import InputError
from upturn.parts import Options

Name = tuple[str, str]  # A schema, or the name of a SQLite database; and a table or view.
Patterns = list[Annotated[str, Field(min_length=1, max_length=300)]]


class AccessOptions(Options):
    allow_tables: Patterns = []
    exclude_tables: Patterns = []
    allow_columns: Patterns = []
    exclude_columns: Patterns = []


@dataclass
class Relation:
    columns: tuple[str, ...]
    reads: dict[Name, set[str]] = field(default_factory=dict)  # Of a view, anywhere in its query.
    opaque: bool = False  # A view of which it cannot be told what it reads.
    computed: dict[str, set[str]] = field(default_factory=dict)  # Generated columns, and their inputs.
    copies: list[tuple[str, Name, str]] = field(default_factory=list)  # A foreign key holds its parent's values.
    parents: list[Name] = field(default_factory=list)  # A parent shows the rows of its partitions and heirs.


class Access:
    """False if there is no list. It remembers what has matched and what is hidden, in all databases it was shown."""

    def __init__(self, options: AccessOptions) -> None:
        self._lists: dict[str, list[str]] = {key: getattr(options, key) for key in AccessOptions.model_fields}
        self._used: set[tuple[str, str]] = set()
        self.hidden_names: set[str] = set()  # Of columns, in lower case.
        self.also_hidden: list[str] = []  # Allowed by the lists, but they would show what is not.

    def __bool__(self) -> bool:
        return any(self._lists.values())

    def visible(self, relations: Mapping[Name, Relation]) -> dict[Name, tuple[str, ...]]:
        if not self:
            return {name: relation.columns for name, relation in relations.items()}
        allowed = [name for name in relations if self._on("allow_tables", name) or not self._lists["allow_tables"]]
        gone = {name for name in relations if self.excludes(name)}
        hidden = {name: self._hidden_columns(name, relation) for name, relation in relations.items()}

        def left() -> dict[Name, tuple[str, ...]]:
            kept = {name: tuple(c for c in relations[name].columns if c not in hidden[name]) for name in allowed}
            return {name: columns for name, columns in kept.items() if columns and name not in gone}

        listed = left()
        gone |= {name for name, relation in relations.items() if relation.opaque}
        while _spread(relations, gone, hidden):
            pass
        visible = left()
        self.hidden_names |= {column.lower() for columns in hidden.values() for column in columns}
        for name, columns in listed.items():
            lost = [f"{name[1]}.{c}" for c in columns if c not in visible[name]] if name in visible else [name[1]]
            self.also_hidden += lost
        return visible

    def excludes(self, table: Name) -> bool:
        return self._on("exclude_tables", table)

    def require_all_used(self) -> None:
        """A misspelt exclusion would hide nothing, and say nothing."""
        for key, patterns in self._lists.items():
            if unused := [pattern for pattern in patterns if (key, pattern) not in self._used]:
                kind, owner = ("table", "schema") if "tables" in key else ("column", "table")
                raise InputError(
                    f"env.{key}: {unused[0]} matches no {kind}; write {kind} or {owner}.{kind}, with * for any letters"
                )

    def _hidden_columns(self, name: Name, relation: Relation) -> set[str]:
        hidden = {column for column in relation.columns if self._on("exclude_columns", (*name, column))}
        allowed = {column for column in relation.columns if self._on("allow_columns", (*name, column))}
        limited = any(
            "." not in pattern or any(_matches(head, name) for head, _ in _splits(pattern))
            for pattern in self._lists["allow_columns"]
        )
        return hidden | (set(relation.columns) - allowed if limited else set())

    def _on(self, key: str, parts: Sequence[str]) -> bool:
        found = {(key, pattern) for pattern in self._lists[key] if _matches(pattern, parts)}
        self._used |= found
        return bool(found)


def _spread(relations: Mapping[Name, Relation], gone: set[Name], hidden: dict[Name, set[str]]) -> bool:
    """Hide what shows something that is hidden. Returns whether there was any."""
    before = len(gone) + sum(map(len, hidden.values()))
    for name, relation in relations.items():
        if any(other in gone or columns & hidden[other] for other, columns in relation.reads.items()):
            gone.add(name)
        hidden[name] |= {column for column, inputs in relation.computed.items() if inputs & hidden[name]}
        hidden[name] |= {column for column, parent, theirs in relation.copies if theirs in hidden[parent]}
        for parent in relation.parents:
            hidden[name] |= hidden[parent]
            hidden[parent] |= hidden[name].intersection(relations[parent].columns)
            gone.update((name, parent) if gone & {name, parent} else ())
    return len(gone) + sum(map(len, hidden.values())) > before


def _matches(pattern: str, parts: Sequence[str]) -> bool:
    """A pattern names the last parts. A wildcard stays within its part, and a name may have dots of its own."""
    return bool(parts) and (
        _glob(pattern).fullmatch(parts[-1]) is not None
        or any(_glob(tail).fullmatch(parts[-1]) and _matches(head, parts[:-1]) for head, tail in _splits(pattern))
    )


def _splits(pattern: str) -> Iterator[tuple[str, str]]:
    return ((pattern[:place], pattern[place + 1 :]) for place, sign in enumerate(pattern) if sign == ".")


@cache
def _glob(pattern: str) -> re.Pattern[str]:
    bare = pattern[1:-1].replace('""', '"') if re.fullmatch(r'"([^"]|"")+"', pattern) else pattern
    return re.compile(re.escape(bare).replace(r"\*", ".*").replace(r"\?", "."), re.IGNORECASE | re.DOTALL)
