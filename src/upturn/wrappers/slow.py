import asyncio
import sys
from math import exp, sqrt
from random import Random
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr

from upturn.envs import Instance, World
from upturn.hashing import seed_of
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Wrapped, Wrapper


class Slow(Wrapper):
    """Each call first waits for a log-normal time, to try out what slow tools will cost. No result changes."""

    queues_calls: ClassVar[bool] = True  # A call that waits takes no core.

    median: NonNegativeFloat = 1.0  # Seconds.
    sigma: NonNegativeFloat = 1.0
    task_share: float = Field(0.5, ge=0, le=1)  # Of the variance: some tasks are always slow.
    max_seconds: PositiveFloat = 100.0  # Keep it below episode.tool_seconds.

    _queues: WeakKeyDictionary[Any, asyncio.Semaphore] = PrivateAttr(default_factory=WeakKeyDictionary)

    def start(self, inner: World, task: Task) -> Instance:
        queue = asyncio.Semaphore(inner.environment.calls_at_once or sys.maxsize)
        return _Slowed(inner.start(task), self, task, self._queues.setdefault(asyncio.get_running_loop(), queue))

    def slowness(self, task: Task) -> float:
        """In standard deviations."""
        return Random(seed_of("slow", task.id)).gauss()

    def seconds(self, task: Task, rng: Random) -> float:
        drawn = sqrt(self.task_share) * self.slowness(task) + sqrt(1 - self.task_share) * rng.gauss()
        return min(self.median * exp(self.sigma * drawn), self.max_seconds)


class _Slowed(Wrapped):
    def __init__(self, inner: Instance, options: Slow, task: Task, queue: asyncio.Semaphore) -> None:
        super().__init__(inner)
        self.options, self.task, self.queue = options, task, queue

    async def opening(self) -> list[Message]:
        async with self.queue:
            return await super().opening()

    async def verdict(self) -> Verdict | None:
        async with self.queue:
            return await super().verdict()

    async def call(self, call: ToolCall) -> Observation:
        await asyncio.sleep(self.options.seconds(self.task, Random()))
        async with self.queue:
            return await self.inner.call(call)
