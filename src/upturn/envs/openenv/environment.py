"""The OpenEnv environment's options, and where its tasks and tools come from."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.envs import Instance
from upturn.envs.foreign import ForeignEnvironment, Start, typed_rows
from upturn.envs.openenv import actions
from upturn.envs.openenv.client import ASKING_SECONDS, Address, ServerFailure
from upturn.envs.openenv.instance import OpenEnvInstance
from upturn.envs.openenv.sessions import Course, Sessions
from upturn.envs.problems import Problem, SourceOptions
from upturn.errors import InputError, suggestion
from upturn.parts import Url
from upturn.records import SPLITS, Split, Task
from upturn.store.files import read_versioned, write_json
from upturn.tasks import TaskSet
from upturn.threads import run_to_end
from upturn.tools import Tool, clipped

FILE, FORMAT = "openenv.json", 1
FIELDS = {"question": ("prompt", "instruction"), "seed": (), "index": (), "task_id": (), "task": ()}


class OpenEnvEnvironment(ForeignEnvironment):
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*SourceOptions.model_fields, "url", "count", "options", "show", "shown_chars"}
    )

    url: Url | None = Field(None, description="of a running server, such as http://localhost:8000")
    key_env: str | None = Field(None, pattern=r"^\w+$", description="the environment variable with its bearer token")
    options: dict[str, Any] = Field({}, description="further arguments of every reset")
    instruction: str = Field("", description="the system prompt")
    show: list[str] | None = Field(None, min_length=1, description="fields of an observation; null shows all")
    shown_chars: PositiveInt = 2000
    reward: Literal["sum", "last"] = Field("sum", description="of the steps' rewards")

    _tools: dict[Path, list[Tool]] = PrivateAttr(default_factory=dict)

    def tasks(self, assets: Path) -> TaskSet:
        files = self.read_rows(FIELDS) if self.source else None
        self.check()
        tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in self._listing()]
        write_json(assets / FILE, {"format": FORMAT, "tools": tools})
        self._tools.pop(assets, None)
        if not files:
            return self.from_starts("openenv", self._published() or [("", {}, None)] * self.count, assets)
        questions = [row.text("question") for rows in files.values() for row in rows]
        given = [{k: v for k, v in row.items() if v is not None} for row in typed_rows(files)]
        return self.from_rows("openenv", files, [(*pair, None) for pair in zip(questions, given, strict=True)], assets)

    def look(self, problems: Sequence[Problem], assets: Path) -> list[str]:
        replies = self._exchange([("reset", self.reset_arguments(problem.input)) for problem in problems])
        try:
            return list(map(self.opened, replies))
        except ServerFailure as failure:
            raise InputError(f"env.url: {failure}") from None

    def start(self, task: Task, assets: Path) -> Instance:
        if assets not in self._tools:
            self._tools[assets] = [Tool(**tool) for tool in read_versioned(assets / FILE, FORMAT)["tools"]]
        return OpenEnvInstance(self, task, self._tools[assets], Course(self._sessions))

    def source_state(self) -> Any:
        """The server's code cannot be seen. Its schemas and the version that it states stand for it."""
        stated = self._sessions.address.ask("metadata")
        return [self._schemas(), stated.get("version") if isinstance(stated, dict) else None]

    def check(self) -> None:
        super().check()
        fields = self._schemas()["observation"].get("properties", {})
        for name in self.show or ():
            if name not in fields:
                raise InputError(f"env.show: an observation has no field {name}; {suggestion(name, fields)}")

    def reset_arguments(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The server passes on those that its `reset` takes."""
        return {"seed": given.get("seed", 0), **self.options, **given.get("row", {})}

    def opened(self, reply: Mapping[str, Any]) -> str:
        if "code" in reply:
            raise ServerFailure(f"the server's reset failed: {reply.get('message')!s:.300}")
        return clipped(actions.text_of(reply["observation"], self.show), self.shown_chars)

    @cached_property
    def _sessions(self) -> Sessions:
        if self.url is None:
            raise InputError("env.name is openenv, so env.url must be the address of a running OpenEnv server")
        return Sessions(Address(self.url, self.key_env))

    def _schemas(self) -> dict[str, Any]:
        found = self._sessions.address.ask("schema")
        if not (isinstance(found, dict) and all(isinstance(found.get(key), dict) for key in ("action", "observation"))):
            raise InputError(f"env.url: {self.url} has no /schema, so it is not an OpenEnv server of 0.2 or later")
        return found

    def _listing(self) -> list[Tool]:
        if not actions.has_mcp_tools(action := self._schemas()["action"]):
            return [actions.step_tool(action)]
        (reply,) = self._exchange([("mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"})])
        if not (listed := (reply.get("result") or {}).get("tools")):
            cause = (reply.get("error") or reply).get("message", "the list is empty")
            raise InputError(f"env.url: the server's action has no fields, and it lists no tools: {cause!s:.300}")
        return list(map(actions.mcp_tool, listed))

    def _published(self) -> list[Start]:
        """The first `count` tasks of each split, from a server that has OpenEnv's Task API."""
        ask, starts = self._sessions.address.ask, list[Start]()
        try:
            for name in ask("list_environments") or ():
                for split in ask(f"{name}/splits") or ():
                    size = (ask(f"{name}/num_tasks", {"split": split["name"]}) or {}).get("num_tasks", 0)
                    kind: Split = split["type"] if split["type"] in SPLITS else "train"
                    starts += [("", {"split": split["name"], "index": n}, kind) for n in range(min(size, self.count))]
        except (LookupError, TypeError, AttributeError):
            raise InputError(f"env.url: {self.url} lists its tasks in a form that is not OpenEnv's") from None
        return starts

    def _exchange(self, messages: Sequence[tuple[str, Any]]) -> list[dict[str, Any]]:
        """The replies to messages that are all sent in one session, up to the first error."""

        async def exchanged() -> list[dict[str, Any]]:
            async with asyncio.timeout(ASKING_SECONDS):
                session, first = await self._sessions.begin(*messages[0])
            replies = [first]
            try:
                while len(replies) < len(messages) and "code" not in replies[-1]:
                    async with asyncio.timeout(ASKING_SECONDS):
                        replies.append(await session.send(*messages[len(replies)]))
            finally:
                await self._sessions.end(session)
            return replies

        try:
            return run_to_end(exchanged())
        except TimeoutError:
            raise InputError(f"env.url: no free session, or no answer, in {ASKING_SECONDS:g} s") from None
        except ServerFailure as failure:
            raise InputError(f"env.url: {failure}") from None
