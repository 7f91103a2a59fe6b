from random import Random
from typing import ClassVar

from pydantic import Field, NonNegativeInt

from upturn.envs import Instance, Teacher, World
from upturn.hashing import fraction_of
from upturn.notices import warn_once
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, ToolCall
from upturn.wrappers import Wrapped, Wrapper, repeating


class Unreliable(Wrapper):
    """Some calls fail and have no effect. The task decides which, so a group's episodes meet the same faults."""

    signals: ClassVar[frozenset[str]] = frozenset({"faults"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"fault"})

    rate: float = Field(0.2, gt=0, lt=1)
    tools: list[str] | None = None  # None: all of them.
    message: str = "Error: the tool is unavailable for a moment."
    seed: NonNegativeInt = 0

    def start(self, inner: World, task: Task) -> Instance:
        return _Faulty(inner.start(task), self, task)

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        yield from repeating(inner.teacher(task, rng), "fault")


class _Faulty(Wrapped):
    def __init__(self, inner: Instance, options: Unreliable, task: Task) -> None:
        super().__init__(inner)
        self.options, self.task = options, task
        self.count = self.faults = 0

    async def opening(self) -> list[Message]:
        opening = await self.inner.opening()
        if unknown := sorted(set(self.options.tools or ()) - {tool.name for tool in self.tools}):
            warn_once(f"env.wrappers: unreliable names {', '.join(unknown)}, but a task has no such tool")
        return opening

    async def call(self, call: ToolCall) -> Observation:
        options = self.options
        if not call.is_speech and (options.tools is None or call.name in options.tools):
            self.checked(call)
            self.count += 1
            if fraction_of("fault", options.seed, self.task.id, self.count) < options.rate:
                self.faults += 1
                return Observation(options.message, signals={"fault": 1.0})
        return await self.inner.call(call)

    def signals(self, verdict: Verdict) -> dict[str, float]:
        return {"faults": float(self.faults)}
