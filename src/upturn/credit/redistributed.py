from math import expm1, fsum
from statistics import fmean
from typing import ClassVar, Literal

from pydantic import Field

from upturn.credit import Advantages, Credit
from upturn.estimates import TOLERANCE, returns, z_scores
from upturn.records import Episode
from upturn.scores import ScoredGroup


class Redistributed(Credit):
    """An episode's score is made of its turns' rewards, and its z-score is shared out among them (UserRL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    episode: Literal["discounted", "mean"] = "mean"  # The paper's R2G and Sum.
    turns: Literal["equal", "discounted", "exponential"] = "equal"  # The paper's Equalized, R2G and EM.
    discount: float = Field(0.8, ge=0, le=1)

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.turn_rewards()
        every = zip(group.episodes, rewards, z_scores([self._score(row or [0.0]) for row in rewards]), strict=True)
        return Advantages.per_turn(group, [[z * share for share in self._shares(e, row)] for e, row, z in every])

    def _score(self, rewards: list[float]) -> float:
        return returns(rewards, self.discount)[0] if self.episode == "discounted" else round(fmean(rewards), 4)

    def _shares(self, episode: Episode, rewards: list[float]) -> list[float]:
        """Their mean over the tokens that have any is 1. The paper has no reward below 0, which would turn a sign."""
        credits = [1.0] * len(rewards)
        if self.turns == "discounted":
            credits = [max(value, 0.0) for value in returns(rewards, self.discount)]
        elif self.turns == "exponential":
            credits = [0.5 + 0.5 * expm1(-2 * max(reward, 0.0)) / expm1(-2) for reward in rewards]
        sizes = [len(turn.sampled_ids) * bool(credit) for turn, credit in zip(episode.turns, credits, strict=True)]
        mass = fsum(credit * size for credit, size in zip(credits, sizes, strict=True))
        return [credit * sum(sizes) / mass if mass > TOLERANCE else 0.0 for credit in credits]
