from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt, PositiveInt

from upturn.credit import Advantages, Credited, credited_episodes
from upturn.training.updates import Update

if TYPE_CHECKING:
    from upturn.training.context import Context


class EpochUpdate(Update):
    """It goes over the step's own episodes."""

    epochs: PositiveInt = 1
    mini_batches: PositiveInt = 1
    idle_steps: NonNegativeInt = 0  # At the start, in which only a critic learns.

    def _episodes(self, groups: Sequence[Advantages], context: "Context") -> list[list[Credited]]:
        """Those to train on, group by group."""
        return [credited_episodes([group]) for group in groups] if context.policy.version >= self.idle_steps else []
