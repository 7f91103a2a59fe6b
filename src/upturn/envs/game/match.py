"""An agent's game at a table: it keeps the score and the limit, and lets a model take the opponent's turns."""

from copy import copy
from dataclasses import replace
from typing import Self

from upturn.envs.game.table import NEARLY, Table, View
from upturn.errors import Outage
from upturn.hashing import seed_of
from upturn.models import ChatModel
from upturn.records import Message, Verdict
from upturn.tools import BadCall

MAX_MOVE_CHARS = 2000
MAX_VIEW_CHARS = 8000
MAX_OPPONENT_TURNS = 100  # In a row.


class Match:
    """Its methods block."""

    def __init__(self, table: Table, seed: int, opponent: ChatModel | None, instruction: str | None) -> None:
        self.table, self.seed, self.opponent = table, seed, opponent
        self.talk: tuple[Message, ...] = ({"role": "system", "content": instruction},) if instruction else ()
        self.view = View("")
        self.moves = self.illegal = 0
        self.total = 0.0
        self.is_handed_over = False

    def begin(self) -> str:
        """Returns what follows the deal's own text: the news of an opponent's first move."""
        self.view = self._answered(replace(self.table.begin(), text=""))
        if self.view.over:  # No deal is, so a model has forfeited, and there is nothing of the agent's to score.
            raise Outage("env.opponent_model ended the game before the agent's first move")
        return self.view.text

    def play(self, move: str) -> View:
        if self.view.over:
            return replace(self.view, text="The game is over.", reward=0.0)
        if not move or len(move) > MAX_MOVE_CHARS:
            return self.refuse(f"a move has 1 to {MAX_MOVE_CHARS} characters")
        try:
            return self._counted(self._answered(self.table.play(move)))
        except BadCall as fault:
            return self.refuse(str(fault))

    def hand_over(self) -> None:
        self.table.hand_over()
        self.is_handed_over = True

    def answer(self, move: str) -> View:
        """The opponent's move, once its seat is handed over. The view's text is still the agent's."""
        try:
            self.view = self.table.play(move[-MAX_MOVE_CHARS:])
        except BadCall as fault:
            return replace(self.view, text="", reward=0.0, illegal=True, for_opponent=f"Error: {fault}")
        self.total += self.view.reward
        return self.view

    def refuse(self, cause: str) -> View:
        return self._counted(replace(self.view, text=f"Error: {cause}", reward=0.0, illegal=True))

    def verdict(self) -> Verdict:
        has_moved = self.moves > self.illegal
        won, progress = has_moved and self.view.won, min(max(self.view.progress, 0.0), NEARLY)
        partial = 1.0 if won else progress if has_moved else 0.0
        counts = {"moves": float(self.moves), "illegal": float(self.illegal)}
        return Verdict(won, {**self.view.signals, **counts, "return": self.total, "partial": partial})

    def copy(self) -> Self:
        other = copy(self)
        other.table = self.table.copy()
        return other

    def _counted(self, view: View) -> View:
        self.moves, self.illegal, self.total = self.moves + 1, self.illegal + view.illegal, self.total + view.reward
        if self.moves >= self.table.limit and not view.over:
            view = replace(view, text=f"{view.text}\nNo moves are left.", over=True)
        self.view = view
        return view

    def _answered(self, view: View) -> View:
        if self.is_handed_over:
            return view
        views = [view]
        while views[-1].for_opponent and not views[-1].over:
            if self.opponent is None or len(views) > MAX_OPPONENT_TURNS:
                raise RuntimeError("the opponent's turn does not end")
            self.talk += ({"role": "user", "content": shortened(views[-1].for_opponent)},)
            reply = self.opponent.chat(self.talk, seed=seed_of(self.seed, len(self.talk)))["content"]
            self.talk += ({"role": "assistant", "content": reply},)
            try:
                views.append(self.table.play(reply[-MAX_MOVE_CHARS:]))
            except BadCall as fault:  # The agent would be blamed, and its next move played in the opponent's seat.
                raise Outage(f"env.opponent_model made a move that broke the game: {fault}") from None
        text = shortened("\n".join(seen.text for seen in views if seen.text))
        return replace(views[-1], text=text, reward=sum(seen.reward for seen in views), illegal=view.illegal)


def shortened(text: str) -> str:
    """A game says its rules first and its position last, so the middle goes."""
    half = MAX_VIEW_CHARS // 2
    return text if len(text) <= MAX_VIEW_CHARS else f"{text[:half]}\n...\n{text[-half:]}"
