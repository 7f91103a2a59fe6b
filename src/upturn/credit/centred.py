from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import centred
from upturn.scores import ScoredGroup


class Centred(Credit):
    """Each episode's reward less its group's mean (Dr.GRPO). A z-score would blow small differences up."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        return Advantages.per_episode(group, centred(group.rewards))
