"""Wrappers change how the tasks of any environment are played."""

import re
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any

from upturn.envs import Budget, Instance, Teacher, World
from upturn.envs.world import Wrapper
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, ToolCall, tools_of

__all__ = ["Rewinding", "Wrapped", "Wrapper", "repeating", "sentences", "with_instruction"]


class Wrapped(Instance):
    """Passes everything on to `inner`, but for calls to its own `@tool` methods and a partner's seat.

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
    """It can take calls back: the last one by a snapshot if `inner` has them, and otherwise by a replay of the rest."""

    def __init__(self, world: World, task: Task) -> None:
        super().__init__(world.start(task))
        self.world, self.task = world, task
        self.calls: tuple[ToolCall, ...] = ()  # Those that reached `inner`. Even one that it refused may leave a trace.
        self._before: Instance | None = None  # `inner` as it was before the last of them.

    async def call(self, call: ToolCall) -> Observation:
        if call.name not in tools_of(type(self)):
            await self._forget()
            self._before, self.calls = await self.inner.snapshot(), (*self.calls, call)
        return await super().call(call)

    async def take_back(self) -> None:
        """The last call. A replay does all the episode's work again within one call's deadline, so it comes second."""
        if self._before is None:
            await self._replay(self.calls[:-1])
        else:
            await self.inner.close()
            self.inner, self._before, self.calls = self._before, None, self.calls[:-1]

    async def restart(self) -> list[Message]:
        """Returns the new opening."""
        return await self._replay(())

    async def snapshot(self) -> Instance | None:
        if isinstance(other := await super().snapshot(), Rewinding):
            other._before = None
        return other

    async def close(self) -> None:
        try:
            await self._forget()
        finally:
            await self.inner.close()

    async def _replay(self, calls: tuple[ToolCall, ...]) -> list[Message]:
        await self.close()
        self.inner, self.calls = self.world.start(self.task), calls
        opening = await self.inner.opening()
        for call in calls:
            with suppress(BadCall):
                await self.inner.call(call)
        return opening

    async def _forget(self) -> None:
        before, self._before = self._before, None
        if before is not None:
            await before.close()


def repeating(script: Teacher, signal: str) -> Teacher:
    """The teacher makes a call again while its result has the signal, and its script never sees those results."""
    with suppress(StopIteration):
        call = next(script)
        while True:
            seen = yield call
            call = call if seen.signals.get(signal) else script.send(seen)


def with_instruction(opening: list[Message], text: str) -> list[Message]:
    if opening[0]["role"] != "system":
        return [{"role": "system", "content": text}, *opening]
    return [{**opening[0], "content": f"{opening[0]['content']}\n{text}"}, *opening[1:]]


def sentences(text: str) -> list[str]:
    """They join back into `text`."""
    return [piece for piece in re.split(r"(?<=[.!?])(?=\s+[^a-z\s])", text) if piece]
