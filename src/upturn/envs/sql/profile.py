"""What synthesis needs to know of a database: which columns hold what, and how tables connect."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from math import isfinite
from typing import Any

from upturn.envs.sql.database import MAX_VALUE_CHARS, SAMPLED_ROWS, Database
from upturn.envs.sql.naming import column_labels, name_words, plural, table_label
from upturn.envs.sql.schema import ForeignKey, Table

Parents = dict[tuple[str, ...], list[tuple[int, Table]]]  # Tables and their places, by the words of their labels.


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
        return self.table.sql

    @property
    def labels(self) -> str:
        return plural(self.label)


@dataclass(frozen=True)
class Link:
    key: ForeignKey
    parent: Entity
    ambiguous: bool  # There is another way to get from the one table to the other.


def profile(database: Database, dropped: Counter[str]) -> list[Entity]:
    samples = {table.sql: _sample(database, table, dropped) for table in database.lookup.tables}
    filled = {table.sql: table for table in database.lookup.tables if samples[table.sql]}
    parents = defaultdict(list)
    for place, table in enumerate(filled.values()):
        parents[tuple(table_label(table.name).split())].append((place, table))
    keys = {name: table.foreign_keys or _infer_keys(table, parents, samples) for name, table in filled.items()}
    entities = {name: _entity(table, samples[name], keys[name]) for name, table in filled.items()}
    # A question names a table's schema only where two tables would otherwise be called the same.
    labels = Counter(entity.label for entity in entities.values())
    for entity in entities.values():
        if labels[entity.label] > 1 and entity.table.schema:
            entity.label = " ".join([*name_words(entity.table.schema), entity.label])
    labels = Counter(entity.label for entity in entities.values())
    routes = Counter(frozenset((name, filled[name].parent_sql(key))) for name in keys for key in keys[name])
    for name, entity in entities.items():
        entity.ambiguous = labels[entity.label] > 1
        entity.links = [
            Link(key, entities[parent], routes[frozenset((name, parent))] > 1)
            for key in keys[name]
            if (parent := entity.table.parent_sql(key)) in entities and parent != name
        ]
    return list(entities.values())


def _sample(database: Database, table: Table, dropped: Counter[str]) -> dict[str, list[Any]]:
    """The first rows, column by column."""
    result = database.sample(table)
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
        column = Column(table.quote(name), labels[name], usable, numeric, repeats, uses[labels[name]] > 1)
        identifies = name_words(name)[-1] in ("id", "key") or (numeric and table.primary_key == (name,))
        (identifiers if name in foreign or identifies else columns).append(column)
    return Entity(table, table_label(table.name), columns or ([] if keys else identifiers))


def _can_be_spelt(value: Any) -> bool:
    if not isinstance(value, str):
        return False
    return (
        0 < len(value) <= MAX_VALUE_CHARS and value == value.strip() and value.isprintable() and "\ufffd" not in value
    )


def _infer_keys(table: Table, parents: Parents, samples: dict[str, dict[str, list[Any]]]) -> tuple[ForeignKey, ...]:
    """With no declared keys, `author_id` points at the unique `id` or `author_id` of `author`, if the values fit."""
    keys = []
    for column, values in samples[table.sql].items():
        words = name_words(column)
        for _, parent in sorted(entry for n in range(len(words)) for entry in parents.get(tuple(words[n:-1]), ())):
            if parent is table or not values:
                continue
            for target, targets in samples[parent.sql].items():
                named = name_words(target)[-1] == words[-1] and words[-1] in ("id", "key", "code", "no")
                unique = set(targets)
                fits = len(targets) == SAMPLED_ROWS or sum(v in unique for v in values) >= 0.9 * len(values)
                if named and len(unique) == len(targets) and fits:
                    keys.append(ForeignKey((column,), parent.name, (target,), parent.schema))
                    break
    return tuple(keys)
