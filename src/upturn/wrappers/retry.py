from dataclasses import replace
from typing import ClassVar

from pydantic import Field

from upturn.envs import Instance, World
from upturn.hashing import digest
from upturn.images import images_of
from upturn.records import Task, Verdict
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Rewinding, Wrapper


class Retry(Wrapper):
    """A wrong answer is taken back, and the agent is told only to try again (UFO).

    `discounted` is 1 for a success at the first attempt, and falls by `discount` with each further one. `repeats` is
    the share of the answers that had been given before.
    """

    signals: ClassVar[frozenset[str]] = frozenset({"attempts", "discounted", "repeats"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"attempt", "right"})

    attempts: int = Field(5, ge=2)
    discount: float = Field(0.5, gt=0, le=1)
    message: str = "Incorrect. Try again."
    restart: bool = False  # Go back to the start, as suits a lost game, and not just before the last call.

    def start(self, inner: World, task: Task) -> Instance:
        return _Retrying(self, inner, task)

    async def rebuke(self, task: Task, calls: tuple[ToolCall, ...]) -> str:
        """What the agent is told after these calls, the last of which was wrong."""
        return self.message


class _Retrying(Rewinding):
    def __init__(self, options: Retry, world: World, task: Task) -> None:
        super().__init__(world, task)
        self.options = options
        self.answers: tuple[str, ...] = ()

    async def call(self, call: ToolCall) -> Observation:
        if not (seen := await super().call(call)).done:
            return seen
        verdict = await self.inner.verdict()
        marks = {"attempt": 1.0, "right": float(bool(verdict and verdict.success))}
        seen = replace(seen, signals={**seen.signals, **marks})
        self.answers += ((verdict and verdict.answer) or digest(call.name, call.arguments),)
        if verdict is None or verdict.success or len(self.answers) == self.options.attempts:
            return seen
        text = await self.options.rebuke(self.task, self.calls)
        if self.options.restart:
            images = tuple(image for message in await self.restart() for image in images_of(message))
        else:
            images = ()
            await self.take_back()
        return replace(seen, text=text, done=False, images=images)

    def signals(self, verdict: Verdict) -> dict[str, float]:
        given = len(self.answers)
        return {
            "attempts": float(given),
            "discounted": self.options.discount ** max(given - 1, 0) if verdict.success else 0.0,
            "repeats": 1 - len(set(self.answers)) / given if given else 0.0,
        }
