from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.estimates import added, pooled, returns, same_turn, z_scores
from upturn.scores import ScoredGroup


class Blended(Credit):
    """A turn's return against its siblings' at that turn, blended with its own reward against all turns' (MAPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    return_share: float = Field(0.5, ge=0, le=1)
    discount: float = Field(1.0, ge=0, le=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.turn_rewards()
        ahead = pooled([returns(row, self.discount) for row in rewards], z_scores, same_turn)
        now = pooled(rewards, z_scores)
        return Advantages.per_turn(group, added(now, added(ahead, now, -1.0), self.return_share))
