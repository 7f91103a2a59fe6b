"""What the agent is shown of a schema. However large the schema is, a listing is not."""

import re
from collections import defaultdict
from functools import cached_property
from math import log

from upturn.envs.sql.naming import name_words, singular, table_label
from upturn.envs.sql.schema import Table
from upturn.envs.sql.syntax import tokens, unquote, words

OVERVIEW_COLUMNS = 24  # A database with no more columns than this is shown whole at the first look.
MAX_LISTED_TABLES = 40  # Beyond either of these, a schema is large and can be searched.
MAX_DESCRIBED_COLUMNS = 120
EXAMPLE_TABLES = 10
FOUND_TABLES = 5
FOUND_COLUMNS = 12
MAX_SEARCH_WORDS = 12
NAME_WEIGHT = 3  # A word in a table's name against one in a column's.
STOP_WORDS = frozenset(
    """
    a above all among an and are as at average be belong belongs below by combined common count did do does each every
    find for from give greater has have highest hint how in is it its largest less list lowest many maximum me mean
    minimum more most much of on or over per s shared show smallest than that the their there to under was were what
    when where which who whose with
    """.split()  # noqa: SIM905
)


def search_words(question: str) -> str:
    """What is worth searching for, told from the question alone."""
    unquoted = re.sub(r"(?<!\w)'.*?'(?!\w)|, in that order", " ", question)
    found = [word for word in re.findall(r"\b[^\W\d]\w*", unquoted) if word.lower() not in STOP_WORDS]
    return " ".join(list(dict.fromkeys(found))[:MAX_SEARCH_WORDS])


class Lookup:
    def __init__(self, tables: list[Table]) -> None:
        self.tables = tables
        self.is_large = len(tables) > MAX_LISTED_TABLES or any(len(t.columns) > MAX_DESCRIBED_COLUMNS for t in tables)
        # A name is looked up as it is written, then in any case, then without its schema.
        self._named = {table.name.lower(): table for table in reversed(tables)}
        self._named |= {table.full_name.lower(): table for table in tables}
        self._named |= {table.full_name: table for table in tables}

    def listing(self) -> str:
        if len(self.tables) <= MAX_LISTED_TABLES:
            return "Tables: " + ", ".join(table.sql for table in self.tables)
        examples = ", ".join(table.sql for table in self.tables[:: len(self.tables) // EXAMPLE_TABLES][:EXAMPLE_TABLES])
        return f"There are {len(self.tables)} tables, such as {examples}. Use search."

    def overview(self) -> str:
        small = sum(len(table.columns) for table in self.tables) <= OVERVIEW_COLUMNS
        return self.describe(self.tables) if small else self.listing()

    def describe(self, tables: list[Table]) -> str:
        lines = [table.describe(table.columns[:MAX_DESCRIBED_COLUMNS]) for table in tables[:MAX_LISTED_TABLES]]
        return "\n".join([*lines, *([f"({len(tables)} tables)"] if len(tables) > len(lines) else [])])

    def named(self, text: str) -> dict[str, Table | None]:
        """The tables in a list of names."""
        if text in self._named:
            return {text: self._named[text]}
        pieces = "".join("\0" if token == "," else unquote(token) for token in tokens(text)).split("\0")
        return {name: self._find(name) for piece in pieces if (name := piece.strip())}

    def read_by(self, sql: str) -> list[Table]:
        """In the query's order."""
        spelt, found = [*words(sql), "", ""], []
        for before, first, dot, second in zip(spelt, spelt[1:], spelt[2:], spelt[3:], strict=False):
            if before.lower() in ("from", "join", ","):
                qualified = self._find(f"{unquote(first)}.{unquote(second)}") if dot == "." else None
                is_schema = dot == "." and before != ","
                found.append(qualified or self._find(unquote(second if is_schema else first)))
        return list(dict.fromkeys(filter(None, found)))

    def search(self, text: str) -> str:
        """The tables whose names and columns have the rarest of the words, with those columns and their keys."""
        wanted = set(list(dict.fromkeys(_terms(text[:2000])))[: 4 * MAX_SEARCH_WORDS])
        weights = {term: log(1 + len(self.tables) / len(self._index[term])) for term in wanted & self._index.keys()}

        def fit(name: str) -> float:
            """A name counts for more, the more of it was asked for."""
            terms = sorted(set(_terms(name)))
            hits = [weights[term] for term in terms if term in weights]
            return sum(hits) * (len(hits) / len(terms)) ** 2 if hits else 0.0

        scores = {place: 0.0 for term in weights for place in self._index[term]}
        for place in scores:
            table = self.tables[place]
            name = max(fit(table.name), fit(table_label(table.name))) * NAME_WEIGHT + fit(table.schema)
            scores[place] = name + sum(sorted(map(fit, table.columns))[-3:])
        lines = []
        for place in sorted(scores, key=lambda place: (-scores[place], place))[:FOUND_TABLES]:
            table = self.tables[place]
            keys = {*table.primary_key, *(column for key in table.foreign_keys for column in key.columns)}
            lines.append(table.describe(sorted(table.columns, key=lambda c: (-fit(c), c not in keys))[:FOUND_COLUMNS]))
        return "\n".join(lines) or f"Nothing has such a name. {self.listing()}"

    def _find(self, name: str) -> Table | None:
        return self._named.get(name) or self._named.get(name.lower())

    @cached_property
    def _index(self) -> dict[str, list[int]]:
        index = defaultdict(list)
        for place, table in enumerate(self.tables):
            for term in {term for name in (table.schema, table.name, *table.columns) for term in _terms(name)}:
                index[term].append(place)
        return dict(index)


def _terms(text: str) -> list[str]:
    return [singular(word).removesuffix("e") or word for part in re.findall(r"\w+", text) for word in name_words(part)]
