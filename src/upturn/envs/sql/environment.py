"""The SQL environment's options, and the wiring of its tasks, episodes and teacher."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.sql.access import Access
from upturn.envs.sql.assets import database_files, database_path, write_databases, writers
from upturn.envs.sql.database import SAMPLED_ROWS, Database, SqliteDatabase
from upturn.envs.sql.executor import Executor, QueryLimits
from upturn.envs.sql.instance import SqlInstance
from upturn.envs.sql.matching import Match
from upturn.envs.sql.names import proposal_for
from upturn.envs.sql.options import TaskOptions
from upturn.envs.sql.postgres.address import is_server
from upturn.envs.sql.proposing import PHASES, ProposingInstance
from upturn.envs.sql.syntax import plain_spaces, tidy, tokens
from upturn.envs.sql.tasks import build_tasks
from upturn.envs.sql.teacher import look
from upturn.errors import InputError, suggestion
from upturn.hashing import digest
from upturn.notices import warn_once
from upturn.processes import CORES
from upturn.records import Task
from upturn.store.files import write_report
from upturn.store.sources import files_in, is_local
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

if TYPE_CHECKING:
    from upturn.envs.sql.postgres.database import PostgresDatabase

MAX_WORKERS = 8
# BIRD's prediction files put the database's name after it; Spider's, after a tab.
BIRD_SEPARATOR = "\t----- bird -----\t"


class SqlEnvironment(TaskOptions, Environment):
    """Hidden-schema text-to-SQL, after TRUST-SQL, MARS-SQL and SQL-Trail. The verdict compares executed results."""

    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source", "questions"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*TaskOptions.model_fields, "query_seconds", "query_steps", "query_rows", "query_megabytes"}
    )
    signals: ClassVar[frozenset[str] | None] = frozenset({"submitted", "runs", "partial", "pairs", "names"})
    turn_signals: ClassVar[frozenset[str] | None] = frozenset()

    match: Match = "strict"
    show_schema: bool = False
    propose: bool = False  # A tool with which the agent says which tables and columns it will use.
    shown_rows: PositiveInt = 3
    teacher_tries: float = Field(0.05, ge=0, le=1)
    query_seconds: float = Field(QueryLimits.seconds, gt=0, le=24 * 3600)
    query_steps: PositiveInt = QueryLimits.steps
    query_rows: int = Field(QueryLimits.rows, ge=SAMPLED_ROWS)
    query_megabytes: int = Field(QueryLimits.megabytes, ge=16)

    _opened: dict[Path, Database] = PrivateAttr(default_factory=dict)

    def tasks(self, assets: Path) -> TaskSet:
        self.close()  # Its workers may have the databases of an earlier call open.
        assets.mkdir(parents=True, exist_ok=True)
        access = self._server.access if self._server else Access(self)
        files = {} if self._server else writers(self, access)

        def prepare(names: Collection[str]) -> dict[str, Database]:
            if self._server:  # Episodes do not read it. It makes the later stages run again when the schema changes.
                write_report(assets / "schema.json", self._server.state(self.data_version))
            else:
                write_databases(self, {name: files[name] for name in names}, assets)
                access.require_all_used()
            if more := ", ".join(access.also_hidden):
                warn_once(f"these could show what the lists hide, so they are hidden too: {more:.500}")
            return {name: self._database(name, assets) for name in names}

        try:
            return build_tasks(self, [self._server.catalog.name] if self._server else list(files), prepare, access)
        finally:
            self.close()

    def fill(self, assets: Path) -> None:
        if not self._server:
            write_databases(self, writers(self, access := Access(self)), assets)
            access.require_all_used()

    def start(self, task: Task, assets: Path) -> Instance:
        database = self._database(task.input["database"], assets)
        kind = ProposingInstance if self.propose else SqlInstance
        return kind(task, database, match=self.match, show_schema=self.show_schema, shown_rows=self.shown_rows)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        sql = tidy(task.reference)
        if not self.show_schema or self.propose:
            yield from look(lookup := self._database(task.input["database"], assets).lookup, task.question, sql)
        if self.propose:
            yield ToolCall("propose", {"columns": proposal_for(lookup, sql)})
        if rng.random() < self.teacher_tries or self.propose:
            yield ToolCall("query", {"sql": sql})
        yield ToolCall("submit", {"sql": sql})

    def answer(self, task: Task, text: str) -> ToolCall:
        sql = text.partition(BIRD_SEPARATOR)[0].removesuffix(f"\t{task.input['database']}")
        return ToolCall("submit", {"sql": plain_spaces(sql)})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        names = [self._server.catalog.name] if self._server else sorted(path.stem for path in assets.glob("*.sqlite"))
        if about is None and len(names) > 1:
            raise InputError(f"there are {len(names)} databases; name one with --about, such as {names[0]}")
        if about is not None and about not in names:
            raise InputError(f"--about: there is no database {about}; {suggestion(about, names)}")
        return Task("sql", "test", question, {"database": about or names[0]}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        literals = [word[1:-1].replace("''", "'").strip("%") for word in tokens(task.reference) if word[0] in "'\""]
        return [*super().key_words(task), *(text for text in literals if text in task.question)]

    def source_files(self) -> list[Path]:
        questions = [file for name in self.question_files() if is_local(name) for file in files_in(Path(name))]
        return questions if self._server else [*database_files(self), *questions]

    def source_state(self) -> Any:
        if self.data_version and not self._server:
            raise InputError("env.data_version is for a PostgreSQL server; a file counts by its content")
        self.close()
        try:
            schema = digest(self._server.state(self.data_version)) if self._server else None
        finally:
            self.close()
        return [schema, *commits] if (commits := super().source_state()) else schema

    def known_signals(self) -> frozenset[str] | None:
        return (super().known_signals() or frozenset()) | (ProposingInstance.signals if self.propose else frozenset())

    def known_turn_signals(self) -> frozenset[str] | None:
        return (super().known_turn_signals() or frozenset()).union(PHASES.values() if self.propose else ())

    def check(self) -> None:
        if is_server(self.source):
            self.source_state()

    def close(self) -> None:
        self._executor.close()
        self._opened.clear()
        if server := vars(self).pop("_server", None):
            server.close()

    @property
    def calls_at_once(self) -> int:
        return min(CORES, MAX_WORKERS)

    @property
    def _limits(self) -> QueryLimits:
        return QueryLimits(self.query_seconds, self.query_steps, self.query_rows, self.query_megabytes)

    @cached_property
    def _executor(self) -> Executor:
        return Executor(self._limits)

    @cached_property
    def _server(self) -> "PostgresDatabase | None":
        if not (self.source and is_server(self.source)):
            return None
        try:
            from upturn.envs.sql.postgres.database import PostgresDatabase
        except ImportError:
            raise InputError("env.source is a server, which needs psycopg; install upturn's extra [postgres]") from None
        return PostgresDatabase(self.source, self._limits, Access(self))

    def _database(self, name: str, assets: Path) -> Database:
        path = database_path(assets, name)
        return self._server or self._opened.setdefault(path, SqliteDatabase(self._executor, path))
