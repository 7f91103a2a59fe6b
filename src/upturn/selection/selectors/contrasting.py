from typing import ClassVar

from pydantic import Field

from upturn.scores import ScoredGroup
from upturn.selection.selectors import Selector


class Contrasting(Selector):
    """Rank a group by reward and then by brevity. Compare only the best, the worst and some evenly between."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    keep: float = Field(0.5, gt=0, le=1)  # The share of the episodes. At least two stay.

    def before_credit(self, group: ScoredGroup) -> ScoredGroup:
        ranked = sorted((-r, e.sampled_tokens, e.id) for e, r in zip(group.episodes, group.rewards, strict=True))
        if len(ranked) <= (count := max(2, round(self.keep * len(ranked)))):
            return group
        return group.only({ranked[round(n * (len(ranked) - 1) / (count - 1))][2] for n in range(count)})
