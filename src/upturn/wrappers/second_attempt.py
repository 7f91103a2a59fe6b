from dataclasses import replace
from random import Random
from typing import ClassVar

from upturn.envs import Instance, Teacher, World
from upturn.records import Task, Verdict
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Rewinding, Wrapper, repeating


class SecondAttempt(Wrapper):
    """The first answer is always taken back, with no word on whether it was right. The second counts (SCoRe)."""

    signals: ClassVar[frozenset[str]] = frozenset({"first_right"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"attempt", "right"})

    message: str = "That may be wrong. Check it, and answer again."

    def start(self, inner: World, task: Task) -> Instance:
        return _Twice(self.message, inner, task)

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        yield from repeating(inner.teacher(task, rng), "attempt")


class _Twice(Rewinding):
    def __init__(self, message: str, world: World, task: Task) -> None:
        super().__init__(world, task)
        self.message = message
        self.first_right: bool | None = None

    async def call(self, call: ToolCall) -> Observation:
        if not (seen := await super().call(call)).done:
            return seen
        verdict = await self.inner.verdict()
        marks = {"attempt": 1.0, "right": float(bool(verdict and verdict.success))}
        if self.first_right is not None:
            return replace(seen, signals={**seen.signals, **marks})
        self.first_right = bool(marks["right"])
        await self.take_back()
        return Observation(self.message, signals=marks)

    def signals(self, verdict: Verdict) -> dict[str, float]:
        return {"first_right": float(bool(self.first_right))}
