"""One episode of a game."""

from collections.abc import Callable
from copy import copy

from upturn.envs import Instance
from upturn.envs.game.match import Match, shortened
from upturn.envs.instance import Partner
from upturn.images import with_images
from upturn.records import Message, Task, Verdict
from upturn.threads import run_detached
from upturn.tools import Observation, tool

SEPARATOR = "||"  # Between several moves of one call, as in RAGEN.


class GameInstance(Instance):
    def __init__(self, task: Task, rules: str, seat: Callable[[], Match], *, hears: bool) -> None:
        self.task, self.rules, self.seat, self.hears = task, rules, seat, hears
        self.match: Match | None = None
        self.news: str | None = None  # While it is a partner's turn: what the agent has yet to be told.

    async def opening(self) -> list[Message]:
        def begin() -> str:
            self.match = self.seat()
            return self.match.begin()

        text = "\n".join(filter(None, [self.task.question, await run_detached(begin)]))
        assert self.match
        first = with_images({"role": "user", "content": text}, self.match.table.pictures())
        return [{"role": "system", "content": self.rules}, first]

    @tool
    def move(self, action: str) -> Observation:
        """Make a move."""
        assert self.match
        if self.news is not None:
            return self._partners_move(action.strip())
        views, before = [], self.match.verdict().signals["partial"]
        for move in action.split(SEPARATOR):
            views.append(self.match.play(move.strip()))
            if views[-1].over or views[-1].illegal or views[-1].for_opponent:
                break
        signals = {"reward": sum(view.reward for view in views)} | ({"tool_error": 1.0} if views[-1].illegal else {})
        signals["progress"] = self.match.verdict().signals["partial"] - before
        text, last = shortened("\n".join(view.text for view in views)), views[-1]
        if last.for_opponent and not last.over:
            self.news = text
            return Observation("", False, signals, shortened(last.for_opponent))
        has_changed = not last.over and not all(view.illegal for view in views)
        return Observation(text, last.over, signals, images=self.match.table.pictures() if has_changed else ())

    def _partners_move(self, action: str) -> Observation:
        assert self.match
        view = self.match.answer(action)
        signals, self.news = {"tool_error": float(view.illegal)}, "\n".join(filter(None, [self.news, view.text]))
        if view.over or view.for_opponent:
            return Observation(shortened(view.for_opponent), view.over, signals)
        news, self.news = self.news, None
        return Observation("", False, signals, shortened(news) or "It is your turn.")

    @property
    def partner(self) -> Partner | None:
        opening = [{"role": "system", "content": self.rules}, {"role": "user", "content": ""}]
        return Partner(opening, has_tools=True) if self.match and self.match.view.has_seat else None

    async def hand_over(self) -> None:
        assert self.match
        await run_detached(self.match.hand_over)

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
