"""Replay: episodes of earlier steps that are trained on again."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt, PrivateAttr

from upturn.credit import Advantages
from upturn.parts import Part
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.selection.buffer import Buffer


def _empty() -> "Buffer":
    from upturn.selection.buffer import Buffer  # Arrow is slow to import.

    return Buffer()


class Replay(Part):
    package: ClassVar[str] = __name__
    keeps_credit: ClassVar[bool] = True  # Whether its episodes come back with their old advantages.

    capacity: PositiveInt = 256  # Episodes. Every checkpoint holds them.

    _buffer: "Buffer" = PrivateAttr(default_factory=_empty)

    def before_credit(self, group: ScoredGroup, rng: Random) -> ScoredGroup:
        """Put old episodes into a fresh group, to be compared with it."""
        return group

    def after_credit(self, groups: Sequence[Advantages], rng: Random) -> list[Advantages]:
        """Old episodes to train on beside the selected groups, with the advantages that they had."""
        return []

    @abstractmethod
    def observe(self, groups: Sequence[Advantages]) -> None:
        """Keep some of a finished step's episodes. Only the fresh ones have advantages here."""

    def save(self, folder: Path) -> None:
        self._buffer.save(folder)

    def load(self, folder: Path) -> None:
        self._buffer.load(folder)
