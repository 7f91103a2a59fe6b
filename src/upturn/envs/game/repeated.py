"""Games in which two players choose at once, round after round."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from random import Random

from upturn.envs.game.table import Table, View
from upturn.hashing import seed_of
from upturn.tools import BadCall

Rounds = Sequence[tuple[int, int]]  # The agent's choice and the opponent's, by their places in `names`.
Script = Callable[[Rounds], int]


class RepeatedTable(Table):
    """A model that is the opponent chooses first, unseen, and is told the same things as the agent."""

    def __init__(self, names: Sequence[str], rounds: int, rival: str, script: Script, seed: int) -> None:
        self.names, self.length, self.rival, self.script, self.seed = names, rounds, rival, script, seed
        self.limit = rounds + 1  # One move may be refused.
        self.rounds: list[tuple[int, int]] = []
        self.waiting: int | None = None  # The model's choice for this round.
        self.opponent_errors = 0

    @abstractmethod
    def introduction(self) -> str:
        """It suits both players, unless the opponent is scripted."""

    @abstractmethod
    def payoff(self, own: int, other: int) -> float: ...

    @abstractmethod
    def standing(self) -> tuple[bool, float]:
        """Whether the rounds so far make a win, and the progress towards one."""

    @abstractmethod
    def tallies(self) -> dict[str, float]: ...

    def begin(self) -> View:
        return View(self.introduction(), for_opponent=self._asking(self.introduction()))

    def play(self, move: str) -> View:
        if self.rival == "model" and self.waiting is None:
            # Models reason before they answer, so the last name counts.
            said = re.findall(rf"\b({'|'.join(self.names)})\b", move.lower())
            self.opponent_errors += not said
            self.waiting = self.names.index(said[-1]) if said else self._by_chance()
            return self._view("")
        if (name := move.strip("[]. ").lower()) not in self.names:
            raise BadCall(f"choose {' or '.join(self.names)}")
        own = self.names.index(name)
        other, self.waiting = self.waiting, None
        if other is None:
            other = self.script(self.rounds) if self.rival == "scripted" else self._by_chance()
        self.rounds.append((own, other))
        view = self._view(self._news(own, other))
        return replace(view, reward=self.payoff(own, other), for_opponent=self._asking(self._news(other, own)))

    def share(self, test: Callable[[int, int], bool]) -> float:
        return sum(test(*pair) for pair in self.rounds) / len(self.rounds)

    def _view(self, text: str) -> View:
        over, (won, progress) = len(self.rounds) == self.length, self.standing()
        errors = {"opponent_errors": float(self.opponent_errors)} if self.rival == "model" else {}
        return View(text, 0.0, over, over and won, progress, (self.tallies() if self.rounds else {}) | errors)

    def _news(self, own: int, other: int) -> str:
        return f"You: {self.names[own]}. Opponent: {self.names[other]}. You get {self.payoff(own, other):g}."

    def _asking(self, text: str) -> str:
        if self.rival != "model":
            return ""
        return f"{text}\nRound {len(self.rounds) + 1}: reply with {' or '.join(self.names)}."

    def _by_chance(self) -> int:
        return Random(seed_of(self.seed, len(self.rounds))).randrange(len(self.names))
