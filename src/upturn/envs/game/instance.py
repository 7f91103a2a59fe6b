"""One episode of a game."""

from collections.abc import Callable
from copy import copy

from upturn.envs import Instance
from upturn.envs.game.match import Match, shortened
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, run_detached, tool

SEPARATOR = "||"  # Between several moves of one call, as in RAGEN.


class GameInstance(Instance):
    def __init__(self, task: Task, rules: str, seat: Callable[[], Match], *, hears: bool) -> None:
        self.task, self.rules, self.seat, self.hears = task, rules, seat, hears
        self.match: Match | None = None

    async def opening(self) -> list[Message]:
        def begin() -> str:
            self.match = self.seat()
            return self.match.begin()

        text = "\n".join(filter(None, [self.task.question, await run_detached(begin)]))
        return [{"role": "system", "content": self.rules}, {"role": "user", "content": text}]

    @tool
    def move(self, action: str) -> Observation:
        """Make a move."""
        assert self.match
        views, before = [], self.match.verdict().signals["partial"]
        for move in action.split(SEPARATOR):
            views.append(self.match.play(move.strip()))
            if views[-1].over or views[-1].illegal:
                break
        signals = {"reward": sum(view.reward for view in views)} | ({"tool_error": 1.0} if views[-1].illegal else {})
        signals["progress"] = self.match.verdict().signals["partial"] - before
        return Observation(shortened("\n".join(view.text for view in views)), views[-1].over, signals)

    async def hear(self, text: str) -> Observation:
        if self.hears:
            return await run_detached(lambda: self.move(text))
        # It costs a move, or a model that only talks would go on to the params' limit, which suits the longest game.
        assert self.match
        view = self.match.refuse("reply with a call of the tool move")
        return Observation(view.text, view.over, {"malformed": 1.0})

    async def verdict(self) -> Verdict | None:
        return self.match.verdict() if self.match and self.task.reference is not None else None

    async def snapshot(self) -> Instance:
        assert self.match
        other = copy(self)
        other.match = await run_detached(self.match.copy)
        return other

    async def close(self) -> None:
        if self.match:
            self.match.table.close()
