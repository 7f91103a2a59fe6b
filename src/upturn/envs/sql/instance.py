"""One episode with a database: inspect the schema, try queries, submit one."""

from functools import lru_cache
from typing import Any

from upturn.envs import Instance
from upturn.envs.sql.executor import Result
from upturn.envs.sql.matching import Match, compare
from upturn.envs.sql.schema import Run, Table
from upturn.envs.sql.syntax import overlap, quote, tokens, unquote
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, run_detached, tool

INSTRUCTION = "Answer with a SQLite query."
OVERVIEW_COLUMNS = 24  # A database with no more columns than this is shown whole at the first look.
MAX_CELL_CHARS = 60
MAX_ERROR_CHARS = 200
MAX_SHOWN_COLUMNS = 20


class SqlInstance(Instance):
    def __init__(
        self, task: Task, run: Run, tables: list[Table], *, match: Match, show_schema: bool, shown_rows: int
    ) -> None:
        self.task, self.tables = task, tables
        self.run = lru_cache(maxsize=1)(run)  # A query that is tried, submitted and judged runs once.
        self.match, self.show_schema, self.shown_rows = match, show_schema, shown_rows
        self.submitted: str | None = None

    async def opening(self) -> list[Message]:
        # The schema comes first, so that all questions about a database share it as a prefix.
        schema = _described(self.tables) + "\n\n" if self.show_schema else ""
        return [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": schema + self.task.question}]

    @tool
    async def schema(self, tables: str = "") -> Observation:
        """List the tables, or the columns of those named."""
        names = _split_names(tables, self.tables)
        known = {table.name.lower(): table for table in self.tables}
        listing = "Tables: " + ", ".join(quote(table.name) for table in self.tables)
        if missing := [name for name in names if name.lower() not in known]:
            return Observation(f"Error: no such table: {missing[0]:.60}. {listing}", signals={"tool_error": 1.0})
        if names:
            return Observation(_described([known[name] for name in dict.fromkeys(map(str.lower, names))]))
        small = sum(len(table.columns) for table in self.tables) <= OVERVIEW_COLUMNS
        return Observation(_described(self.tables) if small else listing)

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
        runs = right = False
        if answer is not None:
            runs, right = await run_detached(lambda: compare(self.run, answer, reference, self.match))
        near = 1.0 if right else overlap(answer or "", reference)  # A right answer is right however it is written.
        return Verdict(right, {"submitted": float(answer is not None), "runs": float(runs), "partial": near})

    def _show(self, result: Result, *, done: bool) -> Observation:
        if result.error:
            return Observation(f"Error: {result.error[:MAX_ERROR_CHARS]}", done, {"tool_error": 1.0})
        lines = [" | ".join(map(_cell, row[:MAX_SHOWN_COLUMNS])) for row in result.rows[: self.shown_rows]]
        if len(result.rows) > self.shown_rows:
            lines.append(f"({len(result.rows)} rows)")
        if len(result.columns) > MAX_SHOWN_COLUMNS:
            lines.append(f"({len(result.columns)} columns)")
        return Observation("\n".join(lines) if result.rows else "(no rows)", done)


def _described(tables: list[Table]) -> str:
    return "\n".join(table.describe() for table in tables)


def _split_names(text: str, tables: list[Table]) -> list[str]:
    if any(table.name == text for table in tables):
        return [text]
    separated = "".join("\0" if token == "," else token for token in tokens(text))
    return [unquote(name.strip()) for name in separated.split("\0") if name.strip()]


def _cell(value: Any) -> str:
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    text = "NULL" if value is None else f"{value:.10g}" if isinstance(value, float) else str(value)
    shown = text[:MAX_CELL_CHARS].replace("\n", "\\n").replace("\r", "\\r")
    return shown + "..." if len(text) > MAX_CELL_CHARS else shown
