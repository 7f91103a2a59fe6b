from collections.abc import Sequence
from typing import Self

from pydantic import Field, model_validator

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class SolveRate(Selector):
    """Keep the groups whose share of successes lies from `low` to `high`."""

    low: float = Field(0.0, ge=0, le=1)
    high: float = Field(0.5, ge=0, le=1)

    @model_validator(mode="after")
    def _can_keep_something(self) -> Self:
        if self.low > self.high:
            raise ValueError("low is above high, so no group would be kept")
        return self

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [g for g in groups if (rate := g.group.solve_rate) is not None and self.low <= rate <= self.high]
