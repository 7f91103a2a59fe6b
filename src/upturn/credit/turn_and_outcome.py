from functools import partial
from typing import ClassVar

from pydantic import NonNegativeFloat

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, returns, same_turn, z_scores
from upturn.scores import ScoredGroup

normalised = partial(z_scores, epsilon=1e-4)


class TurnAndOutcome(Credit):
    """The outcome's z-score, plus those of the rewards of this turn and the later ones, each taken apart (MT-GRPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    turn_weight: NonNegativeFloat = 1.0

    def __call__(self, group: ScoredGroup) -> Advantages:
        rewards = group.turn_rewards()
        outcomes, wholes = normalised([sum(row[-1:]) for row in rewards]), normalised(group.rewards)
        # An episode that has answered by a turn counts there with no reward.
        longest = max(map(len, rewards))
        by_turn = pooled([(row[:-1] + [0.0] * longest)[:longest] for row in rewards], normalised, same_turn)
        rows = []
        for own, steps, outcome, whole in zip(rewards, by_turn, outcomes, wholes, strict=True):
            ahead = [outcome + self.turn_weight * value for value in returns(steps[: len(own) - 1])]
            rows.append([*ahead, outcome] if len(own) > 1 else [whole] * len(own))
        return Advantages.per_turn(group, rows)
