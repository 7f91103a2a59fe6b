"""Horizons: how many turns a task gets in training. Validation and evaluation always give `episode.max_turns`."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.parts import Part
from upturn.records import Task
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class Horizon(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    def turns(self, task: Task, step: int, most: int, context: "Context") -> int:
        """`most` is `episode.max_turns`, which holds whatever this says. It must not change the horizon's state."""

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        """Learn from a finished step."""
