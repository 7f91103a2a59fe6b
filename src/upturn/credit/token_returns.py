from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.credit._tokens import cut_into_turns, token_rewards
from upturn.estimates import returns
from upturn.scores import ScoredGroup


class TokenReturns(Credit):
    """The rewards from each token on, with no baseline. With `whiten` after it, this is REINFORCE++."""

    takes: ClassVar[frozenset[str]] = frozenset({"token_rewards"})

    discount: float = Field(1.0, ge=0, le=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        rows = zip(token_rewards(group), group.episodes, strict=True)
        return Advantages.per_turn(group, [cut_into_turns(returns(row, self.discount), e) for row, e in rows])
