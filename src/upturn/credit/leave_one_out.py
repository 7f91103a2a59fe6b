from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import against_others
from upturn.scores import ScoredGroup


class LeaveOneOut(Credit):
    """Each episode's reward less the mean of its siblings' (RLOO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        return Advantages.per_episode(group, against_others(group.rewards))
