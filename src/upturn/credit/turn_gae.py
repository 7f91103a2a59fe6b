from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit, track_of
from upturn.estimates import added, gae
from upturn.scores import ScoredGroup


class TurnGae(Credit):
    """GAE in which a whole reply is one action (turn-PPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"turn_values"})

    discount: float = Field(0.99, ge=0, le=1)
    trace: float = Field(0.9, ge=0, le=1)  # GAE's lambda.

    def __call__(self, group: ScoredGroup) -> Advantages:
        values = group.by_turn("turn_values")
        found = [gae(*pair, self.discount, self.trace) for pair in zip(group.turn_rewards(), values, strict=True)]
        return Advantages(group, track_of(group, found), targets={"turn_values": track_of(group, added(found, values))})
