"""Nim, in few words, so that a small model can play itself quickly. A move against the rules loses."""

import re
from collections.abc import Mapping
from functools import reduce
from operator import xor
from pathlib import Path
from random import Random
from typing import Any

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.table import Table, View
from upturn.envs.problems import Unusable
from upturn.hashing import seed_of

NAMES = "abcd"
LEVELS = {"easy": (2, 9), "medium": (3, 7), "hard": (4, 5)}  # Piles, and the most in one.
FOR_FORFEIT = 0.5  # What the other player gets.
Move = tuple[int, int]  # The pile, and how many are taken.


class Piles(Table):
    def __init__(self, piles: list[int], rival: str, seed: int) -> None:
        self.piles, self.rival, self.seed, self.limit = list(piles), rival, seed, sum(piles)
        self.is_waiting = self.is_handed_over = False
        self.opponent_errors = 0

    def begin(self) -> View:
        return View(self._shown(), has_seat=self.rival != "model")

    def hand_over(self) -> None:
        self.is_handed_over = True

    def play(self, move: str) -> View:
        is_agent, taken = not self.is_waiting, self._read(move)
        self.is_waiting = False
        if taken is None and (is_agent or self.is_handed_over):
            own, other, progress = (-1.0, FOR_FORFEIT, 0.0) if is_agent else (FOR_FORFEIT, -1.0, 0.5)
            signals = self._signals(other)
            return View("That is against the rules.", own, over=True, progress=progress, signals=signals, illegal=True)
        self.opponent_errors += taken is None
        if self._take(taken or self._scripted()):
            return self._ended(has_won=is_agent)
        if is_agent and (self.is_handed_over or self.rival == "model"):
            self.is_waiting = True
            return View("", for_opponent=self._shown() if self.is_handed_over else f"{Nim.rules}\n{self._shown()}")
        if is_agent and self._take(self._scripted()):
            return self._ended(has_won=False)
        return View(self._shown(), signals=self._signals(0.0))

    def advice(self, rng: Random) -> str:
        excess = reduce(xor, self.piles)
        winning = [(pile, size - (size ^ excess)) for pile, size in enumerate(self.piles) if size ^ excess < size]
        pile, count = max(winning, key=lambda move: move[1], default=(self.piles.index(max(self.piles)), 1))
        return f"{NAMES[pile]} {count}"

    def _read(self, move: str) -> Move | None:
        if not (found := re.findall(rf"\b([{NAMES[: len(self.piles)]}]) (\d{{1,3}})\b", move.lower())):
            return None
        pile, count = NAMES.index(found[-1][0]), int(found[-1][1])
        return (pile, count) if 0 < count <= self.piles[pile] else None

    def _take(self, move: Move) -> bool:
        """Returns whether that was the last."""
        self.piles[move[0]] -= move[1]
        return not any(self.piles)

    def _scripted(self) -> Move:
        """The script wins if it can, and else leaves more than one pile if it can."""
        moves = [(pile, count) for pile, size in enumerate(self.piles) for count in range(1, size + 1)]
        left = {move: sum(map(bool, self.piles)) - (move[1] == self.piles[move[0]]) for move in moves}
        if self.rival == "scripted":
            moves = [move for move in moves if not left[move]] or [move for move in moves if left[move] > 1] or moves
        return Random(seed_of(self.seed, self.piles)).choice(moves)

    def _ended(self, *, has_won: bool) -> View:
        text, reward = ("You win.", 1.0) if has_won else ("You lose.", -1.0)
        return View(text, reward, over=True, won=has_won, signals=self._signals(-reward))

    def _signals(self, partner_return: float) -> dict[str, float]:
        if self.is_handed_over:
            return {"partner_return": partner_return}
        return {"opponent_errors": float(self.opponent_errors)} if self.rival == "model" else {}

    def _shown(self) -> str:
        return ", ".join(f"{name} {size}" for name, size in zip(NAMES, self.piles, strict=False) if size)


class Nim(SeededGame[Any]):
    rules = "Take some from one pile, as in: a 2. Whoever takes the last one wins."
    hears = True

    def deal(self, level: str, seed: int) -> Deal:
        (count, most), rng = LEVELS[level], Random(seed)
        piles = [rng.randint(1, most) for _ in range(count)]
        if not reduce(xor, piles):
            raise Unusable("the first player cannot force a win")
        table, moves = Piles(piles, self.options.rival, seed), list[str]()
        text = table.begin().text
        while self.options.rival != "model" and any(table.piles):
            moves.append(table.advice(rng))
            table.play(moves[-1])
        return Deal(text, {"piles": piles}, piles, moves, (level,), family=sorted(piles))

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Piles:
        return Piles(setup["piles"], self.options.rival, seed)
