from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, returns, z_scores
from upturn.scores import ScoredGroup


class Discounted(Credit):
    """A turn's discounted return, as a z-score among all turns of the group (Kevin, GTPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    discount: float = Field(0.9, ge=0, le=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        ahead = [returns(rewards, self.discount) for rewards in group.turn_rewards()]
        return Advantages.per_turn(group, pooled(ahead, z_scores))
