from contextlib import suppress
from dataclasses import replace
from random import Random

from upturn.envs import Instance, Teacher, World
from upturn.records import Message, Task
from upturn.tools import ToolCall
from upturn.wrappers import Wrapped, Wrapper, with_instruction

INSTRUCTION = "Begin each reply with the line KEEP, or with SWITCH: and a new subgoal."
SHORT_CHARS = 12


class Subgoals(Wrapper):
    """Asks for a subgoal before each action. The teacher names its call as one, and keeps it while that repeats."""

    def start(self, inner: World, task: Task) -> Instance:
        return _Planning(inner.start(task))

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        script, subgoal = inner.teacher(task, rng), None
        with suppress(StopIteration):
            call = next(script)
            while True:
                before, subgoal = subgoal, _subgoal_of(call)
                call = script.send((yield replace(call, preface="KEEP" if subgoal == before else f"SWITCH: {subgoal}")))


def _subgoal_of(call: ToolCall) -> str:
    short = [text for value in call.arguments.values() if len(text := str(value)) <= SHORT_CHARS and text.isalnum()]
    return " ".join([call.name or "talk", *short])


class _Planning(Wrapped):
    async def opening(self) -> list[Message]:
        return with_instruction(await self.inner.opening(), INSTRUCTION)
