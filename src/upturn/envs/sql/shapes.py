"""The shapes of synthesised questions. Each draws columns and real values, and words the query in several ways."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from upturn.envs.sql.profile import Column, Entity
from upturn.envs.sql.syntax import literal

T = TypeVar("T")
AGGREGATES = {
    "AVG": ("average", "mean"),
    "SUM": ("total", "combined"),
    "MAX": ("highest", "maximum"),
    "MIN": ("lowest", "minimum"),
}
COMPARISONS = {">": ("above", "greater than", "more than"), "<": ("below", "less than", "under")}
DIRECTIONS = {" DESC": ("highest", "largest"), " ASC": ("lowest", "smallest")}


@dataclass(frozen=True)
class Candidate:
    sql: str
    phrasings: list[str]
    unfiltered: str | None = None  # The query without its condition. It must give another result.
    ranking: str | None = None  # The sort keys of the rows returned and of the next one. They must all differ.


class DoesNotFit(Exception):
    """The table has no column of the kind that the shape needs."""


@dataclass(frozen=True)
class Condition:
    sql: str
    whose: str  # "whose price is above 5"
    having: str  # "with price above 5"


class Draw:
    """Random choices for one question. It notes whether anything chosen has a name that could mean two things."""

    def __init__(self, entity: Entity, rng: Random) -> None:
        self.entity, self.rng = entity, rng
        self.ambiguous = entity.ambiguous
        self._used: list[Column] = []

    def one(self, choices: Sequence[T]) -> T:
        if not choices:
            raise DoesNotFit
        return self.rng.choice(choices)

    def column(self, fits: Callable[[Column], object] = bool, of: Entity | None = None) -> Column:
        column = self.one([c for c in (of or self.entity).columns if c not in self._used and fits(c)])
        self._used.append(column)
        self.ambiguous |= column.ambiguous
        return column

    def number(self) -> Column:
        return self.column(lambda column: column.numeric)

    def category(self) -> Column:
        return self.column(lambda column: column.repeats and not column.numeric)

    def equality(self, of: Entity | None = None, alias: str = "", *, repeats: bool = False) -> Condition:
        column = self.column(lambda c: c.values and not c.numeric and (c.repeats or not repeats), of)
        value = self.one(column.values)
        shown = self.one([f"'{value}'", value])
        sql = f"{alias}{column.sql} = {literal(value)}"
        return Condition(sql, f"whose {column.label} is {shown}", f"with {column.label} {shown}")

    def comparison(self) -> Condition:
        column = self.column(lambda column: column.numeric and column.values)
        operator, value = self.one(list(COMPARISONS)), literal(self.one(column.values))
        words = f"{self.one(COMPARISONS[operator])} {value}"
        sql = f"{column.sql} {operator} {value}"
        return Condition(sql, f"whose {column.label} is {words}", f"with {column.label} {words}")

    def aggregate(self) -> tuple[str, str]:
        """For example `AVG(price)` and "average price"."""
        function, column = self.one(list(AGGREGATES)), self.number()
        return f"{function}({column.sql})", f"{self.one(AGGREGATES[function])} {column.label}"

    def join(self) -> tuple[Entity, str]:
        """A parent, and the FROM clause in which this table is `a` and the parent is `b`."""
        link = self.one(self.entity.links)
        self.ambiguous |= link.ambiguous or link.parent.ambiguous
        pairs = zip(link.key.columns, link.key.parent_columns, strict=True)
        quote = self.entity.table.quote
        on = " AND ".join(f"a.{quote(own)} = b.{quote(target)}" for own, target in pairs)
        return link.parent, f"{self.entity.sql} a JOIN {link.parent.sql} b ON {on}"


def _filtered(select: str, condition: Condition, phrasings: list[str]) -> Candidate:
    return Candidate(f"{select} WHERE {condition.sql}", phrasings, unfiltered=select)


def lookup(draw: Draw) -> Candidate:
    table = draw.entity
    condition = draw.one([draw.equality, draw.comparison])()
    column = draw.column()
    phrasings = [
        f"List the {column.label} of each {table.label} {condition.whose}.",
        f"What is the {column.label} of every {table.label} {condition.having}?",
        f"For {table.labels} {condition.whose}, show the {column.label}.",
    ]
    return _filtered(f"SELECT {column.sql} FROM {table.sql}", condition, phrasings)


def count(draw: Draw) -> Candidate:
    table = draw.entity
    condition = draw.comparison() if draw.rng.random() < 0.5 else draw.equality(repeats=True)
    phrasings = [
        f"How many {table.labels} are there {condition.having}?",
        f"Count the {table.labels} {condition.whose}.",
        f"What is the number of {table.labels} {condition.whose}?",
    ]
    return _filtered(f"SELECT COUNT(*) FROM {table.sql}", condition, phrasings)


def aggregate(draw: Draw) -> Candidate:
    table = draw.entity
    expression, words = draw.aggregate()
    select = f"SELECT {expression} FROM {table.sql}"
    condition = draw.equality(repeats=True) if draw.rng.random() < 0.6 else None
    whose, having = (f"{table.labels} {c}" for c in (condition.whose, condition.having)) if condition else ("", "")
    everything = f"all {table.labels}"
    phrasings = [
        f"What is the {words} of {whose or everything}?",
        f"Find the {words} among {having or everything}.",
        f"Over {whose or everything}, give the {words}.",
    ]
    return _filtered(select, condition, phrasings) if condition else Candidate(select, phrasings)


def top(draw: Draw) -> Candidate:
    table, key = draw.entity, draw.number()
    column = draw.column(lambda column: not column.numeric)
    direction, limit = draw.one(list(DIRECTIONS)), draw.one([1, 1, 2, 3, 5])
    which = f"the {table.label if limit == 1 else f'{limit} {table.labels}'}"
    which += f" with the {draw.one(DIRECTIONS[direction])} {key.label}"
    in_order = "" if limit == 1 else ", in that order"
    phrasings = [
        f"What is the {column.label} of {which}{in_order}?",
        f"Show the {column.label} of {which}{in_order}.",
        f"Find {which} and give the {column.label}{in_order}.",
    ]
    rest = f"FROM {table.sql} ORDER BY {key.sql}{direction} LIMIT"
    return Candidate(f"SELECT {column.sql} {rest} {limit}", phrasings, ranking=f"SELECT {key.sql} {rest} {limit + 1}")


def group(draw: Draw) -> Candidate:
    table, key = draw.entity, draw.category()
    if draw.rng.random() < 0.4:
        expression, words = "COUNT(*)", f"number of {table.labels}"
    else:
        expression, words = draw.aggregate()
        words += f" of {table.labels}"
    phrasings = [
        f"For each {key.label}, show the {key.label} and the {words}.",
        f"List every {key.label} with its {words}.",
        f"Show each {key.label} and the {words} that have it.",
    ]
    return Candidate(f"SELECT {key.sql}, {expression} FROM {table.sql} GROUP BY {key.sql}", phrasings)


def most_common(draw: Draw) -> Candidate:
    table, key = draw.entity, draw.category()
    phrasings = [
        f"Which {key.label} has the most {table.labels}?",
        f"What is the most common {key.label} among {table.labels}?",
        f"Find the {key.label} shared by the most {table.labels}.",
    ]
    rest = f"FROM {table.sql} GROUP BY {key.sql} ORDER BY COUNT(*) DESC LIMIT"
    return Candidate(f"SELECT {key.sql} {rest} 1", phrasings, ranking=f"SELECT COUNT(*) {rest} 2")


def children(draw: Draw) -> Candidate:
    table = draw.entity
    parent, source = draw.join()
    condition = draw.equality(parent, "b.")
    owner = f"the {parent.label}"
    if draw.rng.random() < 0.35:
        phrasings = [
            f"How many {table.labels} belong to {owner} {condition.whose}?",
            f"Count the {table.labels} of {owner} {condition.having}.",
            f"For {owner} {condition.whose}, what is the number of {table.labels}?",
        ]
        return _filtered(f"SELECT COUNT(*) FROM {source}", condition, phrasings)
    column = draw.column()
    phrasings = [
        f"List the {column.label} of each {table.label} that belongs to {owner} {condition.whose}.",
        f"What is the {column.label} of every {table.label} of {owner} {condition.having}?",
        f"For {owner} {condition.whose}, show the {column.label} of each {table.label}.",
    ]
    return _filtered(f"SELECT a.{column.sql} FROM {source}", condition, phrasings)


def whole_table(draw: Draw) -> Candidate:
    """The last resort, for tables in which no other shape finds anything to ask."""
    table = draw.entity
    if not table.columns or draw.rng.random() < 0.2:
        phrasings = [f"How many {table.labels} are there?", f"Count all {table.labels}."]
        return Candidate(f"SELECT COUNT(*) FROM {table.sql}", phrasings)
    column = draw.column()
    phrasings = [f"List the {column.label} of every {table.label}.", f"Show each {table.label}'s {column.label}."]
    return Candidate(f"SELECT {column.sql} FROM {table.sql}", phrasings)


Shape = Callable[[Draw], Candidate]
# With their shares of a database's questions, as far as its tables allow.
SHAPES: dict[Shape, float] = {lookup: 3, count: 2, aggregate: 3, top: 2, group: 2, most_common: 1, children: 3}
