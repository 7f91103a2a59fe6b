from math import ceil
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, PositiveInt

from upturn.records import Task
from upturn.selection.horizons import Horizon

if TYPE_CHECKING:
    from upturn.training.context import Context


class Schedule(Horizon):
    """Shares of `episode.max_turns`, each for so many steps and the last for good (ScalingInter-RL, TTI)."""

    shares: list[Annotated[float, Field(gt=0, le=1)]] = Field([0.5, 0.75, 1.0], min_length=1)
    every: PositiveInt = 10

    def turns(self, task: Task, step: int, most: int, context: "Context") -> int:
        return ceil(self.shares[min(step // self.every, len(self.shares) - 1)] * most - 1e-9)
