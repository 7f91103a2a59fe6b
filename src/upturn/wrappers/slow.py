import asyncio
from math import exp, sqrt
from random import Random

from pydantic import Field, NonNegativeFloat, PositiveFloat

from upturn.envs import Instance, World
from upturn.hashing import seed_of
from upturn.records import Task
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Wrapped, Wrapper


class Slow(Wrapper):
    """Each call first waits for a log-normal time, to try out what slow tools will cost. No result changes."""

    median: NonNegativeFloat = 1.0  # Seconds.
    sigma: NonNegativeFloat = 1.0
    task_share: float = Field(0.5, ge=0, le=1)  # Of the variance: some tasks are always slow.
    most: PositiveFloat = 100.0  # Seconds. Keep it below episode.tool_seconds.

    def start(self, inner: World, task: Task) -> Instance:
        return _Slowed(inner.start(task), self, task)

    def slowness(self, task: Task) -> float:
        """In standard deviations."""
        return Random(seed_of("slow", task.id)).gauss()

    def seconds(self, task: Task, rng: Random) -> float:
        drawn = sqrt(self.task_share) * self.slowness(task) + sqrt(1 - self.task_share) * rng.gauss()
        return min(self.median * exp(self.sigma * drawn), self.most)


class _Slowed(Wrapped):
    def __init__(self, inner: Instance, options: Slow, task: Task) -> None:
        super().__init__(inner)
        self.options, self.task = options, task

    async def call(self, call: ToolCall) -> Observation:
        await asyncio.sleep(self.options.seconds(self.task, Random()))
        return await self.inner.call(call)
