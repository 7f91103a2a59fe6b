"""Curricula: which tasks come next."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from upturn.parts import Part
from upturn.records import Task
from upturn.scores import ScoredGroup


class Curriculum(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        """`count` different tasks. `draw` is 0, or counts a step's refills.

        It must not change the curriculum's state: a round's first choice is made in a process of its own.
        """

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        """Learn from a finished step."""
