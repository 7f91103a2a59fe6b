"""Wrappers change how the tasks of any environment are played."""

import re
from copy import copy
from dataclasses import replace
from typing import Any

from upturn.envs import Budget, Instance, World
from upturn.envs.world import Wrapper
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, Tool, ToolCall, tools_of

__all__ = ["Rewinding", "Wrapped", "Wrapper", "sentences", "with_instruction"]


class Wrapped(Instance):
    """Passes everything on to `inner`, but for calls to its own `@tool` methods.

    A snapshot copies the other attributes shallowly, so replace them instead of changing them in place.
    """

    def __init__(self, inner: Instance) -> None:
        self.inner = inner

    async def opening(self) -> list[Message]:
        return await self.inner.opening()

    async def verdict(self) -> Verdict | None:
        verdict = await self.inner.verdict()
        return verdict and replace(verdict, signals={**verdict.signals, **self.signals(verdict)})

    def signals(self, verdict: Verdict) -> dict[str, float]:
        """Those that this wrapper adds to the verdict."""
        return {}

    @property
    def tools(self) -> list[Tool]:
        own = tools_of(type(self))
        if taken := [tool.name for tool in self.inner.tools if tool.name in own]:
            raise ValueError(f"a wrapper adds the tool {taken[0]}, which the environment has already")
        return [*self.inner.tools, *own.values()]

    @property
    def budget(self) -> Budget:
        return self.inner.budget

    async def call(self, call: ToolCall) -> Observation:
        return await (super().call(call) if call.name in tools_of(type(self)) else self.inner.call(call))

    async def snapshot(self) -> Instance | None:
        if (inner := await self.inner.snapshot()) is None:
            return None
        other = copy(self)
        other.inner = inner
        return other

    async def as_reference(self) -> Any:
        return await self.inner.as_reference()

    async def close(self) -> None:
        await self.inner.close()


class Rewinding(Wrapped):
    """It can take calls back, by replaying the earlier ones in a new instance."""

    def __init__(self, world: World, task: Task) -> None:
        super().__init__(world.start(task))
        self.world, self.task = world, task
        self.calls: tuple[ToolCall, ...] = ()  # Those that reached `inner`.

    async def call(self, call: ToolCall) -> Observation:
        seen = await super().call(call)
        self.calls += () if call.name in tools_of(type(self)) else (call,)
        return seen

    async def rewind(self, end: int) -> None:
        """To the state after `calls[:end]`."""
        await self.inner.close()
        self.inner, self.calls = self.world.start(self.task), self.calls[:end]
        await self.inner.opening()
        for call in self.calls:
            await self.inner.call(call)


def with_instruction(opening: list[Message], text: str) -> list[Message]:
    if opening[0]["role"] != "system":
        return [{"role": "system", "content": text}, *opening]
    return [{**opening[0], "content": f"{opening[0]['content']}\n{text}"}, *opening[1:]]


def sentences(text: str) -> list[str]:
    """They join back into `text`."""
    return [piece for piece in re.split(r"(?<=[.!?])(?=\s+[^a-z\s])", text) if piece]
