"""Requests about one row, each drafted together with the chain of calls that fulfils it."""

import json
from collections import Counter
from collections.abc import Callable
from functools import cached_property
from random import Random
from typing import Any

from upturn.envs.problems import Unusable
from upturn.envs.service.goals import Fact, Goal, mentions, plain
from upturn.envs.service.overlay import Row
from upturn.envs.service.tables.database import Database
from upturn.envs.service.tables.desk import parents_of
from upturn.envs.service.tables.schema import Column, Table
from upturn.envs.sql.naming import plural

SAMPLED_ROWS, MAX_VALUE_CHARS, MAX_RIVALS = 2000, 60, 8
NEW_VALUE_CUES = ("new", "value", "to what", "it to", "it be")
UNFIT = "the table has no column for this kind of request"


class Survey:
    """A sample of a table, and the column by which people would name a row."""

    def __init__(self, database: Database, table: Table) -> None:
        self.database, self.table = database, table
        self.rows = database.sample(table, SAMPLED_ROWS)
        self.parents = parents_of(table, database)
        self.values = {
            name: list(dict.fromkeys(row[name] for row in self.rows if is_sayable(row[name], column)))
            for name, column in table.columns.items()
        }
        self.plain = [column for column in table.fields if not column.parent and len(self.values[column.name]) > 1]

    @cached_property
    def lookalikes(self) -> dict[str, set[str]]:
        """By column, the spellings that several values share once a verdict has read them, as A+ and A- do."""
        values = {c.name: {str(value).casefold() for value in self.values[c.name]} for c in self.plain}
        return {name: {text for text, n in Counter(map(plain, of)).items() if n > 1} for name, of in values.items()}

    @cached_property
    def naming(self) -> Column | None:
        texts = [c for c in self.plain if c.type == "string" and len(self.values[c.name]) >= 0.8 * len(self.rows)]
        texts = [column for column in texts if any(map(str.isalpha, self.values[column.name][0]))]
        return min(texts, key=lambda c: c.label.rpartition(" ")[2] not in ("name", "title", "email"), default=None)


def is_sayable(value: Any, column: Column) -> bool:
    if column.type != "string":
        return isinstance(value, int) or (column.type == "number" and isinstance(value, float))
    return (
        isinstance(value, str) and 0 < len(value) <= MAX_VALUE_CHARS and value.isprintable() and value == value.strip()
    )


class Draft:
    """Each kind of request is a method that returns its words, and adds its calls to `goal`."""

    def __init__(self, surveys: Callable[[str], Survey], table: str, rng: Random, *, withholds: bool) -> None:
        self.surveys, self.survey, self.rng, self.withholds = surveys, surveys(table), rng, withholds
        self.table, self.row = self.survey.table, rng.choice(self.survey.rows)
        self.goal = Goal()

    def update(self) -> str:
        return self._set(self._subject(), self._pick(self._attributes))

    def twice(self) -> str:
        """Two rows. The request withholds nothing."""
        self.withholds, first = False, self.row
        self.row = next(row for row in self._two(self.survey.rows) if row is not first)
        earlier = self.update()
        self.row = first
        return f"{earlier} {self.update()}"

    def link(self) -> str:
        """The new parent is known by its name, so its key must be looked up."""
        subject, column = self._subject(), self._pick(self._links)
        words, value = self._parent(column)
        self._write("update", self._key | {column.name: value})
        if not self.withholds:
            return f"Set the {_role(column)} of {subject} to {words}."
        self._withhold(f"new {_role(column)}", f"It is {words}.", _role(column), "which", *NEW_VALUE_CUES)
        return f"Please change the {_role(column)} of {subject}."

    def hop(self) -> str:
        """The row is known only by its parent and one of its values."""
        link, (known, changed) = self._pick(self._links), self._two(self._attributes)
        assert link.parent
        survey = self.surveys(link.parent[0])
        parent = self._only(survey.table, {link.parent[1]: self._value(self.row, link)})
        owner = self._named(survey, parent)
        self._look_up(self.table, {link.name: self.row[link.name], known.name: self._value(self.row, known)})
        subject = f"the {self.table.label} with {known.label} {self._say(self.row[known.name])} whose {_role(link)} is"
        return self._set(f"{subject} {owner}", changed)

    def add(self) -> str:
        naming, values, parts = self.survey.naming, {}, []
        optional = self.rng.sample(self._attributes, min(1, len(self._attributes))) + self._links[:1]
        for column in self.table.columns.values():
            is_given = column.writable and not (column.name in self.table.key and self.table.numbers_itself)
            if is_given and (column.required or column is naming or column in optional):
                if column in self._links:
                    words, values[column.name] = self._parent(column)
                else:
                    is_new = column is naming or (column.name,) == self.table.key
                    values[column.name] = self._novel(column) if is_new else self._pick(self.survey.values[column.name])
                    words = self._say(values[column.name])
                parts.append(f"its {_role(column) if column in self._links else column.label} is {words}")
        self._write("add", values)
        return f"Add one {self.table.label}: {'; '.join(parts)}."

    def delete(self) -> str:
        subject = self._subject()
        self._write("delete", self._key)
        if not self.withholds:
            return f"{self.rng.choice(['Delete', 'Please remove'])} {subject}."
        self._withhold(self.table.label, f"I mean {subject}.", self.table.label, "which", "who", "name")
        return f"One of the {plural(self.table.label)} must be deleted."

    def tell(self) -> str:
        subject, column = self._subject(), self._pick(self._attributes)
        if not self.goal.actions:
            self._look_up(self.table, self._key)
        question, answer = f"What is the {column.label} of {subject}?", str(self._value(self.row, column))
        fair = f"It is {question} {json.dumps(self.row, ensure_ascii=False)}"  # The agent may repeat all of this.
        values = self.survey.values[column.name]
        others = map(str, self.rng.sample(values, min(len(values), MAX_RIVALS)))
        self.goal.statements, self.goal.rivals = [answer], [other for other in others if not mentions(fair, other)]
        alike = sum(row[column.name] == self.row[column.name] for row in self.survey.rows)
        if mentions(f"{question} It is. Done.", answer) or not self.goal.rivals or 2 * alike > len(self.survey.rows):
            raise Unusable("the answer can be guessed")
        if plain(answer) in self.survey.lookalikes[column.name]:
            raise Unusable("another value differs from the answer only in punctuation")
        return question

    @property
    def _key(self) -> Row:
        return {name: self._value(self.row, self.table.columns[name]) for name in self.table.key}

    @property
    def _attributes(self) -> list[Column]:
        return [column for column in self.survey.plain if column is not self.survey.naming]

    @property
    def _links(self) -> list[Column]:
        """To tables whose rows have names."""
        parents = self.survey.parents
        return [c for c in self.table.fields if c.name in parents and self.surveys(parents[c.name].name).naming]

    def _subject(self) -> str:
        if self.survey.naming:
            return self._named(self.survey, self.row)
        parts = (f"{self.table.columns[name].label} {self._say(value)}" for name, value in self._key.items())
        return f"the {self.table.label} with {' and '.join(parts)}"

    def _named(self, survey: Survey, row: Row) -> str:
        assert survey.naming
        name = self._value(row, survey.naming)
        self._look_up(survey.table, {survey.naming.name: name})
        return f"the {survey.table.label} whose {survey.naming.label} is {self._say(name)}"

    def _parent(self, column: Column) -> tuple[str, Any]:
        assert column.parent
        survey = self.surveys(column.parent[0])
        parent = self._pick(survey.rows)
        return self._named(survey, parent), parent[column.parent[1]]

    def _set(self, subject: str, column: Column) -> str:
        value = next(value for value in self._two(self.survey.values[column.name]) if value != self.row[column.name])
        self._write("update", self._key | {column.name: value})
        if not self.withholds:
            form = self.rng.choice(["Set the {0} of {1} to {2}.", "For {1}, the {0} should be {2}."])
            return form.format(column.label, subject, self._say(value))
        self._withhold(f"new {column.label}", f"Make it {self._say(value)}.", column.label, *NEW_VALUE_CUES)
        return f"Please change the {column.label} of {subject}."

    def _novel(self, column: Column) -> Any:
        first, second = self._two(self.survey.values[column.name])
        if not isinstance(first, str):
            return max(self.survey.values[column.name]) + self.rng.randrange(100, 1000)
        number = self.rng.randrange(10, 100)
        blends = [f"{first.split()[0]} {second.split()[-1]}", f"{first} {number}"] if " " in first else []
        for value in blends or [f"{number}{first}"]:
            if not self.survey.database.find((), self.table, {column.name: value}, 1):
                return value
        raise Unusable("the new row's name is taken")

    def _withhold(self, topic: str, answer: str, *cues: str) -> None:
        question = f"What is the {topic}?" if topic.startswith("new") else f"Which {topic}?"
        self.goal.facts = [
            Fact(topic=topic, question=question, cues=cues, answer=answer, value=self.goal.key_words[-1])
        ]

    def _look_up(self, table: Table, wanted: Row) -> None:
        self._only(table, wanted)
        self.goal.actions.append((f"find_{table.stem}", wanted))

    def _only(self, table: Table, wanted: Row) -> Row:
        if len(rows := self.survey.database.find((), table, wanted, 2)) != 1:
            raise Unusable("the request does not single out one row")
        return rows[0]

    def _write(self, verb: str, arguments: Row) -> None:
        self.goal.actions.append((f"{verb}_{self.table.stem}", arguments))

    def _say(self, value: Any) -> str:
        self.goal.key_words.append(str(value))
        return f'"{value}"' if isinstance(value, str) else str(value)

    def _value(self, row: Row, column: Column) -> Any:
        if not is_sayable(row[column.name], column):
            raise Unusable("a value is missing, long or of another type than its column")
        return row[column.name]

    def _pick(self, choices: list[Any]) -> Any:
        if not choices:
            raise Unusable(UNFIT)
        return self.rng.choice(choices)

    def _two(self, choices: list[Any]) -> list[Any]:
        if len(choices) < 2:
            raise Unusable(UNFIT)
        return self.rng.sample(choices, 2)


def _role(link: Column) -> str:
    return link.label.removesuffix(" id")


KINDS: dict[str, Callable[[Draft], str]] = {
    kind.__name__: kind
    for kind in (Draft.update, Draft.link, Draft.hop, Draft.add, Draft.delete, Draft.tell, Draft.twice)
}
