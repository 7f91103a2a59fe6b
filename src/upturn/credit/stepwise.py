from typing import ClassVar

from pydantic import Field, NonNegativeFloat

from upturn.credit import Advantages, Credit
from upturn.estimates import added, pooled, same_turn, z_scores
from upturn.scores import ScoredGroup


class Stepwise(Credit):
    """The episode's z-score, plus that of a turn's return among the turns of the same number (UI-S1)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    cut_by: str  # A turn signal. Such a turn's return is its own reward alone.
    discount: float = Field(0.5, ge=0, le=1)
    step_weight: NonNegativeFloat = 1.0

    def __call__(self, group: ScoredGroup) -> Advantages:
        ahead = group.turn_rewards()
        for episode, row in zip(group.episodes, ahead, strict=True):
            for t in reversed(range(len(row) - 1)):
                row[t] += 0.0 if episode.turns[t].signals.get(self.cut_by) else self.discount * row[t + 1]
        whole = [[z] * len(row) for z, row in zip(z_scores(group.rewards), ahead, strict=True)]
        return Advantages.per_turn(group, added(whole, pooled(ahead, z_scores, same_turn), self.step_weight))

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.cut_by})
