from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from upturn.envs import Instance, World
from upturn.hashing import digest
from upturn.records import Task, Verdict
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Wrapped, Wrapper


class Retry(Wrapper):
    """A wrong answer is taken back, and the agent is told only to try again (UFO).

    `discounted` is 1 for a success at the first attempt, and falls by `discount` with each further one. `repeats` is
    the share of the answers that had been given before.
    """

    signals: ClassVar[frozenset[str]] = frozenset({"attempts", "discounted", "repeats"})

    attempts: int = Field(5, ge=2)
    discount: float = Field(0.5, gt=0, le=1)
    message: str = "Incorrect. Try again."
    restart: bool = False  # Go back to the start, as suits a lost game, and not just before the last call.

    def start(self, inner: World, task: Task) -> Instance:
        return _Retrying(self, inner, task)


class _Retrying(Wrapped):
    def __init__(self, options: Retry, world: World, task: Task) -> None:
        super().__init__(world.start(task))
        self.options, self.world, self.task = options, world, task
        self.calls: tuple[ToolCall, ...] = ()
        self.answers: tuple[str, ...] = ()

    async def call(self, call: ToolCall) -> Observation:
        seen = await self.inner.call(call)
        if not seen.done:
            self.calls += (call,)
            return seen
        verdict = await self.inner.verdict()
        self.answers += ((verdict and verdict.answer) or digest(call.name, call.arguments),)
        if verdict is None or verdict.success or len(self.answers) == self.options.attempts:
            return seen
        self.calls = () if self.options.restart else self.calls
        await self.inner.close()
        self.inner = self.world.start(self.task)
        await self.inner.opening()
        for earlier in self.calls:
            await self.inner.call(earlier)
        return replace(seen, text=self.options.message, done=False)

    def signals(self, verdict: Verdict) -> dict[str, float]:
        given = len(self.answers)
        return {
            "attempts": float(given),
            "discounted": self.options.discount ** max(given - 1, 0) if verdict.success else 0.0,
            "repeats": 1 - len(set(self.answers)) / given if given else 0.0,
        }
