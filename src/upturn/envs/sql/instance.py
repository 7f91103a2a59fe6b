"""One episode with a database: inspect the schema, try queries, submit one."""

from copy import copy
from functools import lru_cache
from typing import Any, Self

from upturn.envs import Instance
from upturn.envs.sql.database import Database
from upturn.envs.sql.executor import Result
from upturn.envs.sql.matching import Match, compare, is_empty, vote
from upturn.envs.sql.names import names_in_query
from upturn.envs.sql.syntax import overlap, tidy
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import Observation, Tool, tool

MAX_CELL_CHARS = 60
MAX_ERROR_CHARS = 200
MAX_SHOWN_COLUMNS = 20


class SqlInstance(Instance):
    def __init__(self, task: Task, database: Database, *, match: Match, show_schema: bool, shown_rows: int) -> None:
        self.task, self.database = task, database
        self.run = lru_cache(maxsize=1)(database.run)  # A query that is tried, submitted and judged runs once.
        self.match, self.show_schema, self.shown_rows = match, show_schema, shown_rows
        self.submitted: str | None = None

    async def opening(self) -> list[Message]:
        lookup = self.database.lookup if self.database.is_read else await run_detached(lambda: self.database.lookup)
        # The schema comes first, so that all questions about a database share it as a prefix.
        schema = "\n".join(table.describe() for table in lookup.tables) + "\n\n" if self.show_schema else ""
        return [
            {"role": "system", "content": f"Answer with a {self.database.engine} query."},
            {"role": "user", "content": schema + self.task.question},
        ]

    @property
    def tools(self) -> list[Tool]:
        return [offered for offered in super().tools if offered.name != "search" or self.database.lookup.is_large]

    @tool
    def search(self, words: str) -> str:
        """Find tables and columns by words in their names."""
        return self.database.lookup.search(words)

    @tool
    async def schema(self, tables: str = "") -> Observation:
        """List the tables, or the columns of those named."""
        lookup = self.database.lookup
        named = lookup.named(tables)
        if missing := [name for name, table in named.items() if table is None]:
            error = f"Error: no such table: {missing[0]:.60}. {lookup.listing()}"
            return Observation(error, signals={"tool_error": 1.0})
        found = list(dict.fromkeys(filter(None, named.values())))
        return Observation(lookup.describe(found) if found else lookup.overview())

    @tool
    def query(self, sql: str) -> Observation:
        """Try a query."""
        return self._show(self.run(sql), done=False)

    @tool
    def submit(self, sql: str) -> Observation:
        """Give the final query."""
        self.submitted = sql
        return self._show(self.run(sql), done=True)  # The episode is over: only people see these rows.

    async def verdict(self) -> Verdict | None:
        answer, reference = self.submitted, self.task.reference
        if reference is None:
            return None
        runs, right, result = False, False, None
        if answer is not None:
            runs, right, result = await run_detached(lambda: self._judge(answer, reference))
        given, wanted = (names_in_query(self.database.lookup, sql) for sql in (answer or "", reference))
        signals = {
            "submitted": float(answer is not None),
            "runs": float(runs),
            "pairs": (pairs := overlap(answer or "", reference)),
            "names": len(given & wanted) / max(len(given | wanted), 1),
            "partial": 1.0 if right else pairs,  # A right answer is right however it is written.
        }
        return Verdict(right, signals, result)

    async def snapshot(self) -> Self:
        return copy(self)

    async def as_reference(self) -> str | None:
        """The submitted query, if it reads a table and finds something."""
        sql = tidy(self.submitted or "")
        if not self.database.lookup.read_by(sql):
            return None
        result = await run_detached(lambda: self.run(sql))
        return None if result.error or is_empty(result.rows) else sql

    def _judge(self, answer: str, reference: str) -> tuple[bool, bool, str | None]:
        with self.database.at_one_moment(self.run) as run:
            once = lru_cache(maxsize=2)(run)
            result = vote(once(answer), reference, self.match)
            return *compare(once, answer, reference, self.match), result

    def _show(self, result: Result, *, done: bool) -> Observation:
        if result.error:
            return Observation(f"Error: {result.error[:MAX_ERROR_CHARS]}", done, {"tool_error": 1.0})
        lines = [" | ".join(map(_cell, row[:MAX_SHOWN_COLUMNS])) for row in result.rows[: self.shown_rows]]
        if len(result.rows) > self.shown_rows:
            lines.append(f"({len(result.rows)} rows)")
        if len(result.columns) > MAX_SHOWN_COLUMNS:
            lines.append(f"({len(result.columns)} columns)")
        return Observation("\n".join(lines) if result.rows else "(no rows)", done)


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    text = "NULL" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    shown = text[:MAX_CELL_CHARS].replace("\n", "\\n").replace("\r", "\\r")
    return shown + "..." if len(text) > MAX_CELL_CHARS else shown
