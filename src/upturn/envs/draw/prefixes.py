"""What each stretch of a drawing's code does for its similarity."""

from collections.abc import Sequence
from contextlib import suppress

from upturn.envs.draw.environment import DrawEnvironment
from upturn.envs.draw.languages import MAX_CODE_CHARS, thinned
from upturn.envs.draw.rendering import NotDrawn
from upturn.images import Image
from upturn.tools import ToolCall


class Stretches:
    """It is shown an episode's drawings in their order."""

    def __init__(self, environment: DrawEnvironment, target: Image | None, most: int) -> None:
        self.environment, self.target, self.most = environment, target, most
        self.under: tuple[str, ...] = ()  # What the next drawing adds to.
        self.start = 0.0

    def codes_in(self, reply: str, calls: Sequence[ToolCall]) -> list[str]:
        given = [c.arguments.get("code") for c in calls if c.name == "draw" and isinstance(c.arguments, dict)]
        codes = given if calls else [self.environment.syntax.found_in(reply)]
        return [code for code in codes if isinstance(code, str) and len(code) <= MAX_CODE_CHARS]

    def of(self, code: str) -> list[tuple[str, float]]:
        """Each stretch, with the change that it makes."""
        found, begun, before = [], 0, self.start
        for end, closing in thinned(self.environment.syntax.cuts(code), self.most):
            level = before
            with suppress(NotDrawn):
                level = self._level(code[:end] + closing)
            found.append((code[begun:end], level - before))
            begun, before = end, level
        if self.environment.canvas == "add":
            with suppress(NotDrawn):
                self.start, self.under = self._level(code), (*self.under, code)
        return found

    def _level(self, code: str) -> float:
        return self.environment.scored((*self.under, code), self.target)[1]
