from math import exp
from statistics import fmean
from typing import ClassVar

from pydantic import NonNegativeFloat, PositiveFloat

from upturn.credit import Advantages, Credit
from upturn.scores import ScoredGroup


class Softmax(Credit):
    """Each episode's exp(reward / scale) over its siblings' mean, less 1. It keeps a policy exploring for longer.

    This climbs log E[exp(reward / scale)]. With a small scale and many siblings, that is the log of the chance to
    succeed, so an unsure policy does best to spread its guesses. Under a z-score it does best to stake all on one.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    scale: PositiveFloat = 0.25
    tolerance: NonNegativeFloat = 1e-6  # Rewards this close are equal, and their group costs no backward pass.

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.rewards
        if (best := max(rewards)) - min(rewards) <= self.tolerance:
            return Advantages.per_episode(group, [0.0] * len(rewards))
        weights = [exp((reward - best) / self.scale) for reward in rewards]
        mean = fmean(weights)
        return Advantages.per_episode(group, [weight / mean - 1 for weight in weights])
