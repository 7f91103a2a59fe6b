from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, z_scores
from upturn.scores import ScoredGroup


class WithinTrees(Credit):
    """A leaf's z-score in its own tree, plus that among all leaves of the task (Tree-GRPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        within = pooled([[reward] for reward in group.rewards], z_scores, lambda e, _: group.episodes[e].tree)
        return Advantages.per_episode(group, [a + b for (a,), b in zip(within, z_scores(group.rewards), strict=True)])
