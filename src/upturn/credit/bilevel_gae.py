from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit, track_of
from upturn.estimates import added, gae
from upturn.scores import ScoredGroup


class BilevelGae(Credit):
    """GAE over turns gives each turn a target, and GAE inside the turn spreads that over its tokens (RAGEN)."""

    needs: ClassVar[frozenset[str]] = frozenset({"token_values"})

    turn_discount: float = Field(0.95, ge=0, le=1)
    discount: float = Field(1.0, ge=0, le=1)
    trace: float = Field(1.0, ge=0, le=1)  # GAE's lambda, at both levels.

    def __call__(self, group: ScoredGroup) -> Advantages:
        advantages, targets = [], []
        for rewards, turns in zip(group.turn_rewards(), group.by_token("token_values"), strict=True):
            at_ends = [values[-1] for values in turns]
            over_turns = gae(rewards, at_ends, self.turn_discount, self.trace)
            found = [
                gae([0.0] * (len(values) - 1) + [advantage + values[-1]], values, self.discount, self.trace)
                for advantage, values in zip(over_turns, turns, strict=True)
            ]
            advantages.append([tuple(row) for row in found])
            targets.append([tuple(row) for row in added(found, [list(values) for values in turns])])
        return Advantages(group, track_of(group, advantages), targets={"token_values": track_of(group, targets)})
