"""A game deals positions, which become tasks, and sets a table for each episode."""

from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from upturn.envs.game.hosted.host import Host
from upturn.envs.game.options import GameOptions
from upturn.envs.game.table import Table
from upturn.envs.problems import Unusable
from upturn.hashing import seed_of
from upturn.parts import Options

Own = TypeVar("Own", bound=Options)
TRIED_SEEDS = 20  # A level for which none of so many gives a deal is given up. A failure is slow: it takes every draw.


@dataclass(frozen=True)
class Deal:
    text: str  # What the agent first sees.
    setup: Mapping[str, Any]  # What the table is set from, besides the seed.
    start: Any  # A JSON value that is equal for equal positions, with all that is hidden in them.
    solution: Sequence[str] = ()
    tags: tuple[str, ...] = ()
    family: Any = None  # Of deals that must share a split though their starts differ.


class Game(ABC, Generic[Own]):
    Settings: ClassVar[type[Options]] = Options  # Its own options, from its entry in `env.game`.
    rules: str = ""  # The system message.
    count: ClassVar[int] = 500  # Seeds for each level, unless `env.count` says otherwise.
    has_levels: ClassVar[bool] = True
    holds_out_starts: ClassVar[bool] = True  # Even if there are then too few tasks to split.
    hears: ClassVar[bool] = False  # A reply with no call is a move.
    one_word_moves: ClassVar[bool] = False
    is_hosted: ClassVar[bool] = False  # It is played in the child process.

    def __init__(self, name: str, own: Own, options: GameOptions, host: Host) -> None:
        self.name, self.own, self.options, self.host = name, own, options, host

    @abstractmethod
    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Table: ...

    @abstractmethod
    def deals(self, assets: Path, dropped: Counter[str]) -> Iterator[tuple[int, Deal]]:
        """With their seeds. A greater count only adds to the end."""

    def seeds(self) -> Iterator[tuple[str, int]]:
        levels = list(dict.fromkeys(self.options.levels)) if self.has_levels else [""]
        for number in range(self.options.count or self.count):
            yield from ((level, seed_of(self.options.seed, self.name, level, number) % 2**31) for level in levels)

    def check(self) -> None:
        """Raise an `InputError` if this machine cannot play it."""

    @property
    def teaches(self) -> bool:
        return True


class SeededGame(Game[Own]):
    """Each deal comes of its seed alone, and needs no assets."""

    @abstractmethod
    def deal(self, level: str, seed: int) -> Deal:
        """It raises `Unusable` if the seed gives none."""

    def deals(self, assets: Path, dropped: Counter[str]) -> Iterator[tuple[int, Deal]]:
        dealt: set[str] = set()
        faults: dict[str, list[str]] = defaultdict(list)
        for level, seed in self.seeds():
            if level not in dealt and len(faults[level]) >= TRIED_SEEDS:
                dropped[faults[level][-1]] += 1
                continue
            try:
                yield seed, self.deal(level, seed)
                dealt.add(level)
            except Unusable as reason:
                faults[level].append(str(reason))
                dropped[str(reason)] += 1
