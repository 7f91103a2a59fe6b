"""A library's game as a table with its own chance, and bounded searches over copies of it."""

import random
from abc import abstractmethod
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from copy import copy, deepcopy
from enum import Enum
from random import Random
from typing import Any, Self

import numpy as np

from upturn.envs.game.table import Table
from upturn.hashing import digest

MAX_DEPTH = 8  # Of the objects in a game's state.


class LibraryTable(Table):
    env: Any
    tags: tuple[str, ...] = ()

    def __init__(self, seed: int, search_steps: int) -> None:
        self.seed, self.search_steps = seed, search_steps
        self.over = self.won = False
        self.plan: tuple[str, ...] = ()
        self.reseed(seed)

    @abstractmethod
    def candidates(self) -> list[str]:
        """Moves that may be legal now. None may be known."""

    @abstractmethod
    def attempt(self, move: str) -> bool:
        """Make the move for whoever is next, and say whether it was legal."""

    @abstractmethod
    def position(self) -> str:
        """Equal for equal states of the game."""

    def reseed(self, seed: int) -> None:
        self._chance = Random(seed).getstate(), np.random.RandomState(seed % 2**32).get_state()

    @contextmanager
    def own_chance(self) -> Iterator[None]:
        """The global generators are this table's for the time."""
        random.setstate(self._chance[0])
        np.random.set_state(self._chance[1])
        try:
            yield
        finally:
            self._chance = random.getstate(), np.random.get_state()

    def copy(self, shared: tuple[object, ...] = ()) -> Self:
        other = copy(self)
        other.env = deepcopy(self.env, {id(value): value for value in shared})
        return other

    def after(self, move: str) -> Self | None:
        other = self.copy()
        try:
            return other if other.attempt(move) else None
        except Exception:  # Games raise all sorts on moves that they do not expect.
            return None

    def advice(self, rng: Random) -> str | None:
        """For one player. A plan is kept for as long as it is followed."""
        self.plan = self.plan or self._shortest_win()
        return self.plan[0] if self.plan else None

    def follow(self, move: str) -> None:
        self.plan = self.plan[1:] if self.plan[:1] == (move,) else ()

    def _shortest_win(self) -> tuple[str, ...]:
        waiting, seen, steps = deque([(self, tuple[str, ...]())]), {self.position()}, 0
        while waiting and steps < self.search_steps:
            table, moves = waiting.popleft()
            for move in table.candidates()[: self.search_steps - steps]:
                steps += 1
                if (other := table.after(move)) and other.won:
                    return (*moves, move)
                if other and not other.over and (position := other.position()) not in seen:
                    seen.add(position)
                    waiting.append((other, (*moves, move)))
        return ()


def digest_of_state(*values: object) -> str:
    return digest(_plain(values, MAX_DEPTH))


def _plain(value: Any, depth: int) -> Any:
    """As JSON, without generators and seeds, which would make every state unique."""
    if isinstance(value, np.ndarray | np.generic):
        return str(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Enum | bytes):
        return str(value)
    if not depth or callable(value) or isinstance(value, Random | np.random.Generator | np.random.RandomState):
        return None
    if isinstance(value, set | frozenset):
        return sorted(str(_plain(item, depth - 1)) for item in value)
    if isinstance(value, list | tuple | deque):
        return [_plain(item, depth - 1) for item in value]
    members = value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
    return {str(key): _plain(item, depth - 1) for key, item in members.items() if "seed" not in str(key)}
