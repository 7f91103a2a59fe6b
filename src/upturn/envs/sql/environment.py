"""The SQL environment's options, and the wiring of its tasks, episodes and teacher."""

import os
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.sql.executor import Executor, QueryLimits
from upturn.envs.sql.instance import SqlInstance
from upturn.envs.sql.matching import Match
from upturn.envs.sql.profile import SAMPLED_ROWS
from upturn.envs.sql.schema import Run, Table, read_schema
from upturn.envs.sql.snapshots import files_of
from upturn.envs.sql.sources import find_databases
from upturn.envs.sql.syntax import named_tables, plain_spaces, quote, tidy, tokens
from upturn.envs.sql.tasks import TaskOptions, build_tasks, database_path
from upturn.errors import InputError, suggestion
from upturn.records import Task
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

MAX_WORKERS = 8
# BIRD's prediction files put the database's name after it; Spider's, after a tab.
BIRD_SEPARATOR = "\t----- bird -----\t"


class SqlEnvironment(TaskOptions, Environment):
    """Hidden-schema text-to-SQL, after TRUST-SQL, MARS-SQL and SQL-Trail. The verdict compares executed results."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source", "questions"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*TaskOptions.model_fields, "query_seconds", "query_steps", "query_rows", "query_megabytes"}
    )
    signals: ClassVar[frozenset[str] | None] = frozenset({"submitted", "runs", "partial"})

    match: Match = "strict"
    show_schema: bool = False
    shown_rows: PositiveInt = 3
    teacher_tries: float = Field(0.05, ge=0, le=1)
    query_seconds: float = Field(QueryLimits.seconds, gt=0, le=24 * 3600)
    query_steps: PositiveInt = QueryLimits.steps
    query_rows: int = Field(QueryLimits.rows, ge=SAMPLED_ROWS)
    query_megabytes: int = Field(QueryLimits.megabytes, ge=16)

    _schemas: dict[Path, list[Table]] = PrivateAttr(default_factory=dict)

    def tasks(self, assets: Path) -> TaskSet:
        try:
            return build_tasks(self, assets, self._connect)
        finally:
            self.close()

    def start(self, task: Task, assets: Path) -> Instance:
        run = self._connect(database_path(assets, task.input["database"]))
        tables = self._tables(task, assets)
        return SqlInstance(
            task, run, tables, match=self.match, show_schema=self.show_schema, shown_rows=self.shown_rows
        )

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """Look until the tables that the reference reads have been seen, sometimes try it, then submit it."""
        sql, tables = tidy(task.reference), self._tables(task, assets)
        if not self.show_schema:
            seen = yield ToolCall("schema", {})
            needed = named_tables(sql, [table.name for table in tables])
            if any(table.name in needed and table.describe() not in seen.text for table in tables):
                yield ToolCall("schema", {"tables": ", ".join(map(quote, needed))})
        if rng.random() < self.teacher_tries:
            yield ToolCall("query", {"sql": sql})
        yield ToolCall("submit", {"sql": sql})

    def answer(self, task: Task, text: str) -> ToolCall:
        sql = text.partition(BIRD_SEPARATOR)[0].removesuffix(f"\t{task.input['database']}")
        return ToolCall("submit", {"sql": plain_spaces(sql)})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        names = sorted(path.stem for path in assets.glob("*.sqlite"))
        if about is None and len(names) > 1:
            raise InputError(f"there are {len(names)} databases; name one with --about, such as {names[0]}")
        if about is not None and about not in names:
            raise InputError(f"--about: there is no database {about}; {suggestion(about, names)}")
        return Task("sql", "test", question, {"database": about or names[0]}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        literals = [word[1:-1].replace("''", "'").strip("%") for word in tokens(task.reference) if word[0] in "'\""]
        return [*super().key_words(task), *(text for text in literals if text in task.question)]

    def source_files(self) -> list[Path]:
        databases = find_databases(Path(self.source)).values() if self.source else []
        return [*(file for database in databases for file in files_of(database)), *self.question_files()]

    def close(self) -> None:
        self._executor.close()
        self._schemas.clear()

    @property
    def calls_at_once(self) -> int:
        return min(os.cpu_count() or 1, MAX_WORKERS)

    @cached_property
    def _executor(self) -> Executor:
        return Executor(QueryLimits(self.query_seconds, self.query_steps, self.query_rows, self.query_megabytes))

    def _connect(self, database: Path) -> Run:
        return partial(self._executor.run, database)

    def _tables(self, task: Task, assets: Path) -> list[Table]:
        path = database_path(assets, task.input["database"])
        if path not in self._schemas:
            self._schemas[path] = read_schema(self._connect(path))
        return self._schemas[path]
