from statistics import fmean, stdev
from typing import ClassVar

from pydantic import NonNegativeFloat

from upturn.credit import Advantages, Credit
from upturn.scores import ScoredGroup


class GroupRelative(Credit):
    """Each episode's reward as a z-score among its siblings (GRPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    epsilon: NonNegativeFloat = 1e-6  # As in verl. TRL has 1e-4.
    tolerance: NonNegativeFloat = 1e-6  # Rewards this close are equal. Dividing would blow their rounding noise up.

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.rewards
        if max(rewards) - min(rewards) <= self.tolerance:
            return Advantages.per_episode(group, [0.0] * len(rewards))
        mean, scale = fmean(rewards), stdev(rewards) + self.epsilon
        return Advantages.per_episode(group, [(reward - mean) / scale for reward in rewards])
