from functools import partial
from typing import ClassVar, Literal

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, returns, z_scores
from upturn.scores import ScoredGroup


class Accumulated(Credit):
    """The group's turn rewards are normalised first, and then summed from each turn on (IGPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    discount: float = Field(1.0, ge=0, le=1)
    pool: Literal["separate", "joint"] = "separate"  # Whether the last turns, which hold the outcomes, stand apart.

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.turn_rewards()

        def is_apart(episode: int, turn: int) -> bool:
            return self.pool == "separate" and turn == len(rewards[episode]) - 1

        rows = pooled(rewards, partial(z_scores, bessel=False), is_apart)
        return Advantages.per_turn(group, [returns(row, self.discount) for row in rows])
