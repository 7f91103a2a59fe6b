import re
from dataclasses import replace
from random import Random
from typing import ClassVar

from pydantic import Field

from upturn.envs import Instance, Teacher, World
from upturn.records import Task, Verdict
from upturn.tools import Observation, ToolCall, tool
from upturn.wrappers import Rewinding, Wrapper, sentences

UNFINISHED = " ..."


class Reveal(Wrapper):
    """The question comes in pieces, each but the last ending in dots. `more` gets the next one.

    An answer before the last piece is taken back and gets the next one too. `premature` counts those.
    """

    signals: ClassVar[frozenset[str]] = frozenset({"premature"})

    pieces: int = Field(2, ge=2)

    def start(self, inner: World, task: Task) -> Instance:
        first, *rest = self._cut(task.question)
        return _Revealing(inner, replace(task, question=first), tuple(rest))

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        for _ in self._cut(task.question)[1:]:
            yield ToolCall("more", {})
        yield from inner.teacher(task, rng)

    def _cut(self, question: str) -> list[str]:
        """Between sentences if there are enough, else between words."""
        units = found if len(found := sentences(question)) >= self.pieces else re.findall(r"\s*\S+", question)
        count = max(1, min(self.pieces, len(units)))
        texts = ["".join(units[n * len(units) // count : (n + 1) * len(units) // count]).strip() for n in range(count)]
        return [*(text + UNFINISHED for text in texts[:-1]), texts[-1]]


class _Revealing(Rewinding):
    def __init__(self, world: World, task: Task, rest: tuple[str, ...]) -> None:
        super().__init__(world, task)
        self.rest, self.premature = rest, 0

    @tool
    async def more(self) -> str:
        """Hear more of the request."""
        text, self.rest = (self.rest[0], self.rest[1:]) if self.rest else ("That is all.", ())
        return text

    async def call(self, call: ToolCall) -> Observation:
        seen = await super().call(call)
        if not (seen.done and self.rest):
            return seen
        self.premature += 1
        await self.take_back()
        return Observation(await self.more())

    def signals(self, verdict: Verdict) -> dict[str, float]:
        return {"premature": float(self.premature)}
