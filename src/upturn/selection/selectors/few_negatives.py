from collections.abc import Sequence

from pydantic import PositiveFloat

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class FewNegatives(Selector):
    """Keep only so many episodes of negative advantage for each positive one, the worst first (MobileRL)."""

    per_positive: PositiveFloat = 2.0

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        means = sorted((credited.mean_of(e), e.id) for credited in groups for e in credited.episodes)
        allowed = int(self.per_positive * sum(mean > 0 for mean, _ in means))
        names = {name for rank, (mean, name) in enumerate(means) if mean >= 0 or rank < allowed}
        return [kept for credited in groups if (kept := credited.only(names)).by_episode]
