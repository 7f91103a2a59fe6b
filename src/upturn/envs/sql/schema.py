"""A database's tables, columns and declared keys, and how the agent is shown them."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from upturn.envs.sql.executor import Result
from upturn.envs.sql.syntax import literal, quote
from upturn.errors import InputError

Run = Callable[[str], Result]
# The tables in which full-text and R-tree tables keep their indexes.
SHADOW_ENDINGS = "config content data docsize idx segdir segments stat node parent rowid"


@dataclass(frozen=True)
class ForeignKey:
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    parent_schema: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[str, ...]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[ForeignKey, ...]
    schema: str = ""  # Only where a query must name it.
    types: tuple[str, ...] = ()  # Of the columns, where the agent needs to be told.
    quote: Callable[[str], str] = field(default=quote, compare=False, repr=False)  # As its engine needs it.

    @property
    def full_name(self) -> str:
        return f"{self.schema}.{self.name}" if self.schema else self.name

    @property
    def sql(self) -> str:
        return self._spell(self.schema, self.name)

    def parent_sql(self, key: ForeignKey) -> str:
        return self._spell(key.parent_schema, key.parent)

    def describe(self, only: Collection[str] | None = None) -> str:
        """For example `book(id, title, author_id -> author.id)`. Every token here is paid for in every episode."""
        notes = {column: f" {kind}" for column, kind in zip(self.columns, self.types, strict=False) if kind}
        notes |= {
            column: f" -> {self.parent_sql(key)}.{self.quote(target)}"
            for key in self.foreign_keys
            for column, target in zip(key.columns, key.parent_columns, strict=True)
        }
        shown = [self.quote(c) + notes.get(c, "") for c in self.columns if only is None or c in only]
        rest = f", ... {len(self.columns) - len(shown)} more" if len(shown) < len(self.columns) else ""
        return f"{self.sql}({', '.join(shown)}{rest})"

    def _spell(self, schema: str, name: str) -> str:
        return f"{self.quote(schema)}.{self.quote(name)}" if schema else self.quote(name)


def read_schema(run: Run) -> list[Table]:
    """Tables and views, in the order they were made. One that cannot be read, such as a broken view, is left out."""
    listed = run(
        "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'"
    )
    if listed.error:
        raise InputError(f"the database's schema cannot be read: {listed.error}; see the env.query_ limits")
    virtual = [name for name, sql in listed.rows if sql.upper().startswith("CREATE VIRTUAL")]
    internal = {f"{name}_{ending}" for name in virtual for ending in SHADOW_ENDINGS.split()}
    bare = {}
    for name in (name for name, _ in listed.rows if name not in internal):
        # Of the hidden columns, 2 and 3 are generated ones, which a query can read.
        if rows := run(f"SELECT name, pk FROM pragma_table_xinfo({literal(name)}) WHERE hidden != 1").rows:
            key = tuple(column for column, place in sorted(rows, key=lambda row: row[1]) if place)
            bare[name.lower()] = Table(name, tuple(column for column, _ in rows), key, ())
    return [Table(t.name, t.columns, t.primary_key, _foreign_keys(run, t, bare)) for t in bare.values()]


def _foreign_keys(run: Run, table: Table, tables: dict[str, Table]) -> tuple[ForeignKey, ...]:
    rows = run(f'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list({literal(table.name)})').rows
    keys = []
    for number in dict.fromkeys(row[0] for row in rows):
        _, parents, columns, targets = zip(*(row for row in rows if row[0] == number), strict=True)
        if parent := tables.get(parents[0].lower()):  # SQLite accepts keys that point nowhere.
            spelling = {column.lower(): column for column in parent.columns}
            named = [spelling.get(target.lower()) for target in targets] if all(targets) else parent.primary_key
            if len(found := tuple(filter(None, named))) == len(columns):
                keys.append(ForeignKey(columns, parent.name, found))
    return tuple(dict.fromkeys(keys))
