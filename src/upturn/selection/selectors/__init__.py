"""Selectors: which groups and episodes are trained on."""

from collections.abc import Sequence
from typing import ClassVar

from pydantic import NonNegativeInt

from upturn.credit import Advantages
from upturn.parts import Part
from upturn.scores import ScoredGroup


class Selector(Part):
    """Define either method. Neither may change its state."""

    package: ClassVar[str] = __name__

    refill_attempts: NonNegativeInt = 0  # How often a step may play more tasks, to replace the groups it dropped.

    def before_credit(self, group: ScoredGroup) -> ScoredGroup:
        """An episode that is dropped here does not count in its siblings' baseline."""
        return group

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        """The groups to keep. After a refill it is called again, with all of the step's groups, and the first count."""
        return list(groups)
