"""One episode: draw, see the rendering, draw again."""

from collections.abc import Callable
from copy import copy
from functools import partial
from typing import TYPE_CHECKING

from upturn.envs import Instance
from upturn.envs.draw import comments
from upturn.envs.draw.languages import MAX_CODE_CHARS
from upturn.envs.draw.rendering import NotDrawn
from upturn.images import Image, with_images
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import BadCall, NotHeard, Observation, tool

if TYPE_CHECKING:
    from upturn.envs.draw.environment import DrawEnvironment

CANVASES = {"replace": "Each drawing replaces the last.", "add": "Each drawing adds to the last."}


class Drawing(Instance):
    def __init__(self, options: "DrawEnvironment", task: Task, find_target: Callable[[], Image | None]) -> None:
        self.options, self.task, self.find_target = options, task, find_target
        self.target: Image | None = None
        self.codes: tuple[str, ...] = ()  # Those that are on the canvas.
        self.canvas: Image | None = None
        self.similarity = self.best = 0.0
        self.drawings = self.failures = 0

    async def opening(self) -> list[Message]:
        self.target = await run_detached(self.find_target)
        asked = with_images({"role": "user", "content": self.task.question}, [self.target] if self.target else [])
        return [
            {"role": "system", "content": f"{self.options.syntax.instruction} {CANVASES[self.options.canvas]}"},
            asked,
        ]

    @tool
    async def draw(self, code: str) -> Observation:
        """See it rendered."""
        if not code.strip() or len(code) > MAX_CODE_CHARS:
            raise BadCall(f"write from 1 to {MAX_CODE_CHARS} characters of code")
        codes = (*self.codes, code) if self.options.canvas == "add" else (code,)
        self.drawings += 1
        is_last = self.drawings == self.options.drawings
        try:
            canvas, level = await run_detached(partial(self.options.scored, codes, self.target))
        except NotDrawn as fault:
            self.failures += 1
            return Observation(f"Error: {fault}", is_last, self._moved_to(self.similarity) | {"tool_error": 1.0})
        self.codes, self.canvas, signals = codes, canvas, self._moved_to(level)
        return Observation("" if is_last else await self._comment(canvas), is_last, signals, images=(canvas,))

    @tool
    async def done(self) -> Observation:
        """Hand it in."""
        return Observation("", True, self._moved_to(self.similarity))

    async def hear(self, text: str) -> Observation:
        if (code := self.options.syntax.found_in(text)) is None:
            raise NotHeard
        return await self.draw(code)

    async def verdict(self) -> Verdict | None:
        if self.target is None:
            return None
        signals = {
            "similarity": self.similarity,
            "best": self.best,
            "partial": 1.0 if self._matches else self.similarity,
        }
        counts = {"drawings": float(self.drawings), "tool_errors": float(self.failures)}
        return Verdict(self._matches, signals | counts, self.canvas and str(self.canvas))

    async def snapshot(self) -> Instance:
        return copy(self)

    @property
    def _matches(self) -> bool:
        return self.similarity >= self.options.threshold

    def _moved_to(self, level: float) -> dict[str, float]:
        """An episode's gains add up to its last similarity and its improvements to its best, so no detour pays."""
        gain, improvement = level - self.similarity, max(level - self.best, 0.0)
        self.similarity, self.best = level, max(level, self.best)
        return {"similarity": level, "gain": round(gain, 4), "improvement": round(improvement, 4)}

    async def _comment(self, canvas: Image) -> str:
        if self.target and self.options.critic:
            return await run_detached(partial(comments.by_model, self.options.critic, canvas, self.target))
        return comments.by_rule(canvas, self.target, self._matches) if self.target and self.options.comments else ""
