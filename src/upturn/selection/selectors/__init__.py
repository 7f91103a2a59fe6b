"""Selectors: which groups are trained on."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from pydantic import NonNegativeInt

from upturn.credit import Advantages
from upturn.parts import Part


class Selector(Part):
    package: ClassVar[str] = __name__

    refill_attempts: NonNegativeInt = 0  # How often a step may play more tasks, to replace the groups it dropped.

    @abstractmethod
    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        """The groups to keep. After a refill it is called again, with all of the step's groups."""
