"""Environments. They speak messages and tool calls, never tokens."""

import inspect
import re
from abc import ABC, abstractmethod
from collections.abc import Generator, Mapping
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from upturn.parts import Models, Part, build_part
from upturn.records import Message, Task, Verdict
from upturn.tasks import TaskSet
from upturn.tools import BadCall, Observation, Tool, ToolCall, run_detached, tools_of

Teacher = Generator[ToolCall, Observation, None]  # Yields each call and is sent what came of it.


class Instance(ABC):
    """The environment of one episode, used once. Its `@tool` methods return text or an `Observation`."""

    @abstractmethod
    async def opening(self) -> list[Message]:
        """The messages that the policy starts from."""

    @abstractmethod
    async def verdict(self) -> Verdict | None:
        """Whether the task is done, however the episode ended. None if the task has no reference."""

    async def call(self, call: ToolCall) -> Observation:
        tools = tools_of(type(self))
        if call.name not in tools:
            raise BadCall(f"there is no tool {call.name!s:.40}; use {', '.join(tools)}")
        method = partial(getattr(self, call.name), **tools[call.name].check(call.arguments))
        result = await (method() if inspect.iscoroutinefunction(method) else run_detached(method))
        return result if isinstance(result, Observation) else Observation(str(result))

    async def close(self) -> None:  # noqa: B027  Most instances hold nothing.
        """Free what the episode held."""


class Environment(Part):
    """A kind of work, configured by `env` in the params: where its tasks come from and how one is played.

    `assets` is a folder for the files that tasks refer to. It is stored and versioned with them.
    """

    package: ClassVar[str] = __name__
    instance: ClassVar[type[Instance]]
    # Options that change which tasks there are. None: all of them may.
    task_options: ClassVar[frozenset[str] | None] = None
    # Options that name the user's files. Their content is fingerprinted, and not their place.
    path_options: ClassVar[frozenset[str]] = frozenset()
    # The signals of its verdicts, so that a reward for a misspelt one is refused. None: any may be there.
    signals: ClassVar[frozenset[str] | None] = None

    @abstractmethod
    def tasks(self, assets: Path) -> TaskSet:
        """Read or synthesise the tasks, and fill `assets`."""

    @abstractmethod
    def start(self, task: Task, assets: Path) -> Instance: ...

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """A script that solves the task, for the cold start."""
        raise NotImplementedError(f"{type(self).__name__} has no teacher; set sft.demonstrations to 0")

    def answer(self, task: Task, text: str) -> ToolCall:
        """The call that hands in a finished answer, for `upturn grade`."""
        raise NotImplementedError(f"{type(self).__name__} cannot grade a written answer")

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        """A task with no reference, for `upturn ask`. `about` picks among the assets."""
        return Task(type(self).__name__, "test", question, {}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        """What a paraphrase of the question must keep, letter for letter. By default, its numbers."""
        return re.findall(r"\d+(?:[.,:/-]\d+)*", task.question)

    def source_files(self) -> list[Path]:
        """The user's files that the tasks are made from."""
        named = [Path(value) for key in sorted(self.path_options) if (value := getattr(self, key))]
        return [file for path in named for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]

    def close(self) -> None:
        """End any helper processes. The environment can be used again afterwards."""

    @property
    def calls_at_once(self) -> int | None:
        """A limit on the calls to all instances together. A call's deadline starts when it gets its turn."""
        return None

    @property
    def tools(self) -> list[Tool]:
        return list(tools_of(self.instance).values())


def build_environment(options: Mapping[str, Any], models: Models | None = None) -> Environment:
    return build_part(Environment, options, "env", models, name_key="name")  # type: ignore[type-abstract]
