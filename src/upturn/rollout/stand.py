"""The environment of one episode, kept at the state that a list of calls leads to."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import partial
from typing import TypeVar

from upturn.envs import Instance, World
from upturn.errors import Gone
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, NotHeard, Observation, ToolCall, refusal

T = TypeVar("T")
Log = tuple[tuple[ToolCall, Observation], ...]  # The calls that lead to a state, with what came of each.


class EnvironmentFailure(Exception):
    """The environment broke. That says nothing about the policy."""


class HostFailure(EnvironmentFailure):
    """The process that held it has died."""


class Stand:
    """Any log can be asked for. Unless it continues the instance's own, a new instance replays it."""

    def __init__(self, world: World, task: Task, queue: AbstractAsyncContextManager[None], seconds: float) -> None:
        self.world, self.task, self.queue, self.seconds = world, task, queue, seconds
        self.instance: Instance | None = None
        self.log: Log = ()
        self.is_handed_over = False
        self.reminder = ""  # For speech that the environment does not take.

    async def open(self) -> list[Message]:
        async def opened() -> list[Message]:
            self.instance, self.log = self.world.start(self.task), ()
            opening = await self.instance.opening()
            if self.is_handed_over:
                await self.instance.hand_over()
            return opening

        await self.close()
        return await self.guarded(opened)

    async def at(self, log: Log) -> Instance:
        if self.instance is None or log[: len(self.log)] != self.log:
            await self.open()
        for call, expected in log[len(self.log) :]:
            seen = await self._call(call)
            if (seen.text, seen.images, seen.done) != (expected.text, expected.images, expected.done):
                raise EnvironmentFailure(f"a replay of {call.name or 'speech'} gives {seen.text!r:.80}, unlike before")
        assert self.instance
        return self.instance

    async def call(self, log: Log, call: ToolCall) -> Observation:
        await self.at(log)
        return await self._call(call)

    async def verdict(self, log: Log) -> Verdict | None:
        return await self.guarded((await self.at(log)).verdict)

    async def hand_over(self) -> None:
        await self.guarded((await self.at(())).hand_over)

    async def snapshot(self, log: Log) -> Instance | None:
        """None also if it would take a replay to get there."""
        return await self.guarded(self.instance.snapshot) if self.instance and log == self.log else None

    async def resume(self, log: Log, snapshot: Instance) -> None:
        """From a copy, so that the snapshot serves again."""
        await self.close()
        self.instance, self.log = await self.guarded(snapshot.snapshot), log

    async def free(self, snapshot: Instance) -> None:
        with suppress(EnvironmentFailure):  # No episode depends on it any more.
            await self.guarded(snapshot.close)

    async def close(self) -> None:
        instance, self.instance = self.instance, None
        if instance:
            await self.guarded(instance.close)

    aclose = close

    async def guarded(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self.queue:
            deadline = asyncio.timeout(self.seconds)
            try:
                async with deadline:
                    return await work()
            except Gone as gone:
                raise HostFailure(str(gone)) from gone
            except (Exception, SystemExit) as error:
                late = f"the environment gave no answer in {self.seconds:g} s"
                raise EnvironmentFailure(late if deadline.expired() else f"{type(error).__name__}: {error}") from error

    async def _call(self, call: ToolCall) -> Observation:
        seen = await self.guarded(partial(self._answer, call))
        self.log += ((call, seen),)
        return seen

    async def _answer(self, call: ToolCall) -> Observation:
        assert self.instance
        try:
            return await self.instance.call(call)
        except NotHeard:
            return refusal(self.reminder)
        except BadCall as fault:
            return refusal(str(fault))
