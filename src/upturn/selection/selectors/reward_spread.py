from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field, NonNegativeFloat

from upturn.credit import Advantages
from upturn.estimates import spread
from upturn.selection.selectors import Selector


class RewardSpread(Selector):
    """Rank the groups by the standard deviation of their rewards, and keep the widest (StarPO-S, PyVision-RL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    keep: float = Field(0.25, gt=0, le=1)  # The share of the groups. At least one stays.
    above: NonNegativeFloat | None = None  # A group with no more spread than this goes, even if that leaves too few.

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        comparable = [credited for credited in groups if len(credited.group.rewards) > 1]
        ranked = sorted(comparable, key=lambda credited: (-spread(credited.group.rewards), credited.group.task.id))
        widest = ranked[: max(1, int(self.keep * len(ranked) + 1e-9))]
        return [credited for credited in widest if self.above is None or spread(credited.group.rewards) > self.above]
