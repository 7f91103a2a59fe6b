"""An attempt at a task in calls and observations, with no model and no tokens. It can be forked."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from random import Random
from typing import Self

from upturn.envs.instance import Instance, Teacher
from upturn.envs.world import World
from upturn.records import Message, Task
from upturn.tools import BadCall, Observation, Tool, ToolCall, refusal

logger = logging.getLogger(__name__)
MAX_SCRIPTED_CALLS = 1000
TAUGHT_DEADLINES = 10  # A teacher may take this many times the deadline of one call.
History = list[tuple[ToolCall, Observation]]


class Attempt:
    """`async with Attempt(world, task) as attempt` opens it."""

    def __init__(self, world: World, task: Task) -> None:
        self.world, self.task = world, task
        self.history: History = []
        self.opening: list[Message] = []
        self.instance: Instance
        self._is_open = False

    async def __aenter__(self) -> Self:
        if not self._is_open:
            self.instance = self.world.start(self.task)
            try:
                self.opening, self._is_open = await self.instance.opening(), True
            except BaseException:
                await self.instance.close()
                raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.instance.close()

    @property
    def calls(self) -> list[ToolCall]:
        return [call for call, _ in self.history]

    @property
    def done(self) -> bool:
        return bool(self.history) and self.history[-1][1].done

    async def call(self, call: ToolCall) -> Observation:
        try:
            seen = await self.instance.call(call)
        except BadCall as fault:
            seen = refusal(str(fault))
        self.history.append((call, seen))
        return seen

    async def replay(self, calls: Iterable[ToolCall]) -> None:
        for call in calls:
            if not self.done:
                await self.call(call)

    async def follow(self, teacher: Teacher) -> None:
        with suppress(StopIteration):
            call = next(teacher)
            while not (seen := await self.call(call)).done and len(self.history) < MAX_SCRIPTED_CALLS:
                call = teacher.send(seen)

    async def succeeded(self) -> bool:
        verdict = await self.instance.verdict()
        return bool(verdict and verdict.success)

    async def fork(self) -> "Attempt":
        """Another attempt in the same state, which is open: by snapshot if the instance has one, else by replay."""
        other = Attempt(self.world, self.task)
        if copy := await self.instance.snapshot():
            other.instance, other.opening, other.history, other._is_open = copy, self.opening, [*self.history], True
            return other
        await other.__aenter__()
        try:
            await other.replay(self.calls)
        except BaseException:
            await other.instance.close()
            raise
        return other


async def taught_calls(world: World, task: Task, call_seconds: float) -> tuple[list[Tool], list[ToolCall]]:
    """The task's tools, and the calls with which the teacher solves it. There are none if it does not."""
    try:
        async with asyncio.timeout(TAUGHT_DEADLINES * call_seconds), Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(task.id)))
            return attempt.instance.tools, attempt.calls if await attempt.succeeded() else []
    except Exception as error:  # As in an episode, the environment's fault costs only this task.
        logger.warning("The teacher could not play task %s: %r", task.id, error)
        return [], []
