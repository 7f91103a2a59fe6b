"""What episodes and synthesis need of a database, whichever engine holds it."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import ClassVar

from upturn.envs.sql.executor import Executor, Result
from upturn.envs.sql.lookup import Lookup
from upturn.envs.sql.schema import Run, Table, read_schema
from upturn.envs.sql.syntax import quote

SAMPLED_ROWS = 2000
MAX_VALUE_CHARS = 40


class Database(ABC):
    engine: ClassVar[str]
    _reading: ClassVar[Lock] = Lock()

    @abstractmethod
    def run(self, sql: str) -> Result: ...

    @abstractmethod
    def read_tables(self) -> list[Table]: ...

    @abstractmethod
    def sample(self, table: Table) -> Result:
        """Its first rows. Long text is cut in the query, and what a question cannot spell is empty bytes."""

    def at_one_moment(self, run: Run) -> AbstractContextManager[Run]:
        """A way to run queries that all see the same data. Where the data never changes, that is `run`."""
        return nullcontext(run)

    @property
    def lookup(self) -> Lookup:
        """The first use reads the schema, once for all the episodes that are waiting."""
        with nullcontext() if self.is_read else self._reading:
            return self._lookup

    @property
    def is_read(self) -> bool:
        return "_lookup" in vars(self)

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.read_tables())


class SqliteDatabase(Database):
    engine = "SQLite"

    def __init__(self, executor: Executor, path: Path) -> None:
        self._executor, self._path = executor, path

    def run(self, sql: str) -> Result:
        return self._executor.run(self._path, sql)

    def read_tables(self) -> list[Table]:
        return read_schema(self.run)

    def sample(self, table: Table) -> Result:
        cells = ", ".join(
            f"CASE typeof({c}) WHEN 'blob' THEN x'' WHEN 'text' THEN substr({c}, 1, {MAX_VALUE_CHARS + 1}) ELSE {c} END"
            for c in map(quote, table.columns)
        )
        return self.run(f"SELECT {cells} FROM {table.sql} LIMIT {SAMPLED_ROWS}")
