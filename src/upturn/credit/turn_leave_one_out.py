from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.estimates import against_others, pooled, returns, same_turn
from upturn.scores import ScoredGroup


class TurnLeaveOneOut(Credit):
    """A turn's return less the mean return of the siblings that got as far (TRLOO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    discount: float = Field(1.0, ge=0, le=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        ahead = [returns(rewards, self.discount) for rewards in group.turn_rewards()]
        return Advantages.per_turn(group, pooled(ahead, against_others, same_turn))
