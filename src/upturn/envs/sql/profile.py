"""What synthesis needs to know of a database: which columns hold what, and how tables connect."""

from collections import Counter
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from upturn.envs.sql.naming import column_labels, name_words, plural, table_label
from upturn.envs.sql.schema import ForeignKey, Run, Table
from upturn.envs.sql.syntax import quote

SAMPLED_ROWS = 2000
MAX_VALUE_CHARS = 40


@dataclass(frozen=True, eq=False)
class Column:
    sql: str
    label: str
    values: list[Any]  # Distinct real values that a question can spell out.
    numeric: bool
    repeats: bool  # Several rows share a value, so the column is worth grouping by.
    ambiguous: bool  # Another column of the table has the same label.


@dataclass(eq=False)
class Entity:
    """A table that has rows."""

    table: Table
    label: str
    columns: list[Column]  # Without keys and blobs.
    ambiguous: bool = False
    links: list["Link"] = field(default_factory=list)

    @property
    def sql(self) -> str:
        return quote(self.table.name)

    @property
    def labels(self) -> str:
        return plural(self.label)


@dataclass(frozen=True)
class Link:
    key: ForeignKey
    parent: Entity
    ambiguous: bool  # There is another way to get from the one table to the other.


def profile(run: Run, tables: list[Table], dropped: Counter[str]) -> list[Entity]:
    samples = {table.name: _sample(run, table, dropped) for table in tables}
    filled = [table for table in tables if samples[table.name]]
    keys = {table.name: table.foreign_keys or _infer_keys(table, filled, samples) for table in filled}
    entities = {table.name: _entity(table, samples[table.name], keys[table.name]) for table in filled}
    labels = Counter(entity.label for entity in entities.values())
    routes = Counter(frozenset((name, key.parent)) for name in keys for key in keys[name])
    for name, entity in entities.items():
        entity.ambiguous = labels[entity.label] > 1
        entity.links = [
            Link(key, entities[key.parent], routes[frozenset((name, key.parent))] > 1)
            for key in keys[name]
            if key.parent in entities and key.parent != name
        ]
    return list(entities.values())


def _sample(run: Run, table: Table, dropped: Counter[str]) -> dict[str, list[Any]]:
    """The first rows, column by column. Long values are cut in the query, so that they cost nothing."""
    cells = ", ".join(
        f"CASE typeof({c}) WHEN 'blob' THEN x'' WHEN 'text' THEN substr({c}, 1, {MAX_VALUE_CHARS + 1}) ELSE {c} END"
        for c in map(quote, table.columns)
    )
    result = run(f"SELECT {cells} FROM {quote(table.name)} LIMIT {SAMPLED_ROWS}")
    if result.error:
        dropped["table cannot be read"] += 1
    columns = zip(table.columns, zip(*result.rows, strict=True), strict=True) if result.rows else ()
    return {name: [value for value in values if value is not None] for name, values in columns}


def _entity(table: Table, sample: dict[str, list[Any]], keys: tuple[ForeignKey, ...]) -> Entity:
    labels = column_labels(table.name, table.columns)
    uses = Counter(labels.values())
    foreign = {column for key in keys for column in key.columns}
    columns: list[Column] = []
    identifiers: list[Column] = []
    for name, values in sample.items():
        if not values or any(isinstance(value, bytes) for value in values):
            continue
        numeric = not any(isinstance(value, str) for value in values)
        distinct = list(dict.fromkeys(values))
        usable = [value for value in distinct if (isfinite(value) if numeric else _can_be_spelt(value))]
        repeats = 2 <= len(distinct) <= len(values) * 0.6
        column = Column(quote(name), labels[name], usable, numeric, repeats, uses[labels[name]] > 1)
        identifies = name_words(name)[-1] in ("id", "key") or (numeric and table.primary_key == (name,))
        (identifiers if name in foreign or identifies else columns).append(column)
    return Entity(table, table_label(table.name), columns or ([] if keys else identifiers))


def _can_be_spelt(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    return (
        0 < len(value) <= MAX_VALUE_CHARS and value == value.strip() and value.isprintable() and "\ufffd" not in value
    )


def _infer_keys(table: Table, tables: list[Table], samples: dict[str, dict[str, list[Any]]]) -> tuple[ForeignKey, ...]:
    """With no declared keys, `author_id` points at the unique `id` or `author_id` of `author`, if the values fit."""
    keys = []
    for column, values in samples[table.name].items():
        words = name_words(column)
        for parent in tables:
            label = table_label(parent.name).split()
            if parent is table or not values or words[-len(label) - 1 : -1] != label:
                continue
            for target, targets in samples[parent.name].items():
                named = name_words(target)[-1] == words[-1] and words[-1] in ("id", "key", "code", "no")
                unique = set(targets)
                fits = len(targets) == SAMPLED_ROWS or sum(v in unique for v in values) >= 0.9 * len(values)
                if named and len(unique) == len(targets) and fits:
                    keys.append(ForeignKey((column,), parent.name, (target,)))
                    break
    return tuple(keys)
