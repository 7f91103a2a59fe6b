from collections.abc import Sequence
from typing import ClassVar

from upturn.adjustments import Adjustment
from upturn.credit import Advantages


class TokenBonus(Adjustment):
    """Add to each token's advantage the reward that an annotator has given that token (IR4RL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"token_rewards"})

    weight: float = 1.0

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        def changed(credited: Advantages) -> Advantages:
            rewards = credited.group.columns["token_rewards"]
            return credited.plus(lambda turn: [self.weight * reward for reward in rewards[turn.id]])

        return [*map(changed, groups)]
