"""The MCP environment's options, and the wiring of its servers, tasks, episodes and teacher."""

import asyncio
import shutil
from collections.abc import Sequence
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.mcp import desk_tasks, workspace
from upturn.envs.mcp.catalog import Catalog, Listed
from upturn.envs.mcp.checker import import_checker
from upturn.envs.mcp.config import OWN_VARIABLES, Server, read_config
from upturn.envs.mcp.instance import DONE, McpInstance, Rules
from upturn.envs.mcp.launcher import Launcher, ServerFailure
from upturn.envs.mcp.reference import Call, Reference, occurs_in
from upturn.envs.mcp.rows import FIELDS, problem_of, require_fit
from upturn.envs.mcp.session import Session
from upturn.envs.mcp.variables import expand
from upturn.envs.problems import SourceOptions
from upturn.errors import InputError, suggestion
from upturn.parts import import_member
from upturn.processes import search_path
from upturn.records import Task
from upturn.store.sources import files_in, is_local
from upturn.tasks import TaskSet
from upturn.threads import run_to_end
from upturn.tools import ToolCall, speech

LISTING_SECONDS = 120.0


class McpEnvironment(SourceOptions, Environment):
    """Any MCP server as an environment, after MCP-Universe RL."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source", "servers", "files"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*SourceOptions.model_fields, "servers", "files", "tools", "checker", "probes", "count"}
    )
    signals: ClassVar[frozenset[str] | None] = frozenset({"answered", "partial"})

    source: str | None = Field(None, min_length=1, description="a table of tasks for your servers")
    servers: str | None = Field(None, min_length=1, description="an mcpServers file; null uses the embedded help desk")
    files: str | None = Field(None, min_length=1, description="a folder that each episode gets a copy of, to work in")
    tools: list[str] | None = Field(None, min_length=1, description="those that the agent gets, such as [read_*]")
    checker: str | None = Field(None, description="module:function; null checks each task's answer and state")
    probes: list[Call] | None = Field(None, description="calls that show the state; null takes the read-only tools")
    count: PositiveInt = Field(2400, description="of the embedded tasks")
    instruction: str = "Use the tools. Then reply with only the answer, or Done."
    shown_chars: PositiveInt = Field(2000, description="of a tool's result")
    fork: bool = Field(True, description="start Python servers from a process that has imported the SDK")
    concurrent_calls: PositiveInt = Field(32, description="over all episodes; a server's start counts as one")

    _catalogs: dict[Path, Catalog] = PrivateAttr(default_factory=dict)

    def tasks(self, assets: Path) -> TaskSet:
        if self.source and not self.servers:
            raise InputError(f"{self.source}: these tasks need their servers; name an mcpServers file as env.servers")
        rows = self.read_rows(FIELDS) if self.source else None
        self.check()
        assets.mkdir(parents=True, exist_ok=True)
        places = self._workspace()
        tables = files_in(Path(self.source)) if self.source and is_local(self.source) else []
        workspace.refuse_answers(places, [*tables, assets])
        workspace.pack(places, assets)
        offered = self.tools or (None if self.servers else desk_tasks.OFFERED)
        catalog = self._catalogs[assets] = Catalog.of(self._servers, self._listing(assets), offered)
        for probe in self.probes or ():
            require_fit(probe, "env.probes", catalog)
        catalog.save(assets)
        if rows:
            return self.imported("mcp", rows, partial(problem_of, catalog=catalog, has_checker=bool(self.checker)))
        return TaskSet([]) if self.servers else self.synthesised("mcp", desk_tasks.problems(self.count, self.seed))

    def start(self, task: Task, assets: Path) -> Instance:
        catalog = self._catalog(assets)

        def connect(names: Sequence[str]) -> Session:
            return Session({name: catalog.servers[name] for name in names}, assets, self._launcher)

        return McpInstance(task, catalog, self._rules, connect)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """Make the reference's calls, then give its answer."""
        reference = Reference.read(task.reference)
        for call in reference.calls:
            yield ToolCall(call.tool, call.arguments)
        if reference.calls:
            yield speech(reference.answer[0] if reference.answer else DONE)

    def answer(self, task: Task, text: str) -> ToolCall:
        return speech(text)

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        """`about` names one of the servers. The embedded one is filled as for its first task."""
        servers = self._catalog(assets).servers
        if about is not None and about not in servers:
            raise InputError(f"--about: there is no server {about}; {suggestion(about, servers)}")
        given = {"servers": [about]} if about else {}
        filled = {} if self.servers else dict(next(desk_tasks.problems(1, self.seed)).input)
        return Task("mcp", "test", question, filled | given, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        values = (value for call in Reference.read(task.reference).calls for value in call.arguments.values())
        words = [word for value in values if isinstance(value, str) for word in (value, *value.split())]
        kept = (word for word in words if word in task.question and occurs_in(word, task.question))
        return list(dict.fromkeys([*super().key_words(task), *kept]))

    def source_files(self) -> list[Path]:
        """With the programs that the servers' arguments name by their whole paths."""
        words = [Path(word) for server in self._servers.values() for word in server.args if word.startswith("/")]
        programs = [word for word in words if word.suffix in (".py", ".js", ".mjs", ".ts", ".jar") and word.is_file()]
        copied = [path for path in self._workspace().values() if path.is_file()]
        return list(dict.fromkeys([*super().source_files(), *copied, *programs]))

    def modules(self) -> list[str]:
        named = [self.checker, *(server.factory for server in self._servers.values())]
        return [*super().modules(), *(name.partition(":")[0] for name in named if name)]

    def known_signals(self) -> frozenset[str] | None:
        return None if self.checker else super().known_signals()

    def check(self) -> None:
        if not find_spec("mcp"):
            raise InputError("env.name is mcp, which needs the package mcp; install upturn's extra [mcp]")
        if self.checker:
            import_checker(self.checker)
        own = dict.fromkeys(OWN_VARIABLES, "0")
        for name, server in self._servers.items():
            try:
                command, *_ = [expand(text, own) for text in server.texts]
                path = expand(server.env.get("PATH", ""), own) or search_path()
                if command and not shutil.which(command, path=path):
                    raise InputError(f"there is no program {server.command}")
                if server.factory and self.servers:
                    import_member(server.factory, "its factory")
            except InputError as error:
                raise InputError(f"{self.servers}: {name}: {error}") from None

    def close(self) -> None:
        self._launcher.close()
        self._catalogs.clear()

    @property
    def calls_at_once(self) -> int:
        return self.concurrent_calls

    @cached_property
    def _servers(self) -> dict[str, Server]:
        return read_config(Path(self.servers)) if self.servers else desk_tasks.SERVERS

    @cached_property
    def _launcher(self) -> Launcher:
        return Launcher(fork=self.fork)

    @cached_property
    def _rules(self) -> Rules:
        checker = import_checker(self.checker) if self.checker else None
        return Rules(self.instruction, self.shown_chars, checker, self.probes)

    def _catalog(self, assets: Path) -> Catalog:
        if assets not in self._catalogs:
            self._catalogs[assets] = Catalog.load(assets)
        return self._catalogs[assets]

    def _workspace(self) -> dict[str, Path]:
        config, files = (Path(path) if path else None for path in (self.servers, self.files))
        return workspace.contents(self._servers, config, files)

    def _listing(self, assets: Path) -> list[Listed]:
        async def listed() -> list[Listed]:
            async with asyncio.timeout(LISTING_SECONDS), Session(self._servers, assets, self._launcher) as session:
                return await session.listing()

        try:
            return run_to_end(listed())
        except TimeoutError:
            raise InputError(f"{self.servers}: the servers listed no tools in {LISTING_SECONDS:g} s") from None
        except ServerFailure as failure:
            lacks_file = any(words in str(failure) for words in ("No module named", "No such file", "Cannot find"))
            hint = ". It runs in a private folder; env.files says what else to put there" if lacks_file else ""
            raise InputError(f"{self.servers}: {failure}{hint}") from None
        finally:
            self._launcher.close()
