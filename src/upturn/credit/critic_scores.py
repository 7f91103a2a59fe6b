from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, z_scores
from upturn.scores import ScoredGroup


class CriticScores(Credit):
    """What a critic thinks of each turn, as a z-score among the group's turns. Rewards reach it through the critic."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings", "turn_scores"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        return Advantages.per_turn(group, pooled(group.by_turn("turn_scores"), z_scores))
