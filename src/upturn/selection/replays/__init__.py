"""Replay: episodes of earlier steps that are trained on again."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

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
    # Whether its episodes come back with their old advantages. Then it observes them as they were trained on.
    keeps_credit: ClassVar[bool] = True

    capacity: PositiveInt = 256  # Episodes. Every checkpoint holds them.
    # Replayed tokens are weighted by their probability now over that when they were sampled, up to this cap.
    # None: they count as if they were fresh.
    importance_cap: float | None = Field(None, ge=1)

    _buffer: "Buffer" = PrivateAttr(default_factory=_empty)

    def before_credit(self, group: ScoredGroup, rng: Random) -> ScoredGroup:
        """Put old episodes into a fresh group, to be compared with it."""
        return group

    def after_credit(self, groups: Sequence[Advantages], rng: Random) -> list[Advantages]:
        """Old episodes to train on beside the selected groups, with the advantages that they had."""
        return []

    @abstractmethod
    def observe(self, groups: Sequence[Advantages]) -> None:
        """Keep some of a step's episodes. Only the fresh ones have advantages here."""

    def save(self, folder: Path) -> None:
        self._buffer.save(folder)

    def load(self, folder: Path) -> None:
        self._buffer.load(folder)
