from collections.abc import Sequence

from upturn.adjustments import Adjustment
from upturn.credit import Advantages
from upturn.estimates import all_equal


class Informative(Adjustment):
    """Make up for the groups whose rewards are all equal, which thin the mean out and teach nothing (RAPO)."""

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        trained = [credited for credited in groups if credited.episodes]
        differing = sum(not all_equal(credited.group.rewards) for credited in trained)
        factor = len(trained) / differing if differing else 1.0
        return [credited.changed(lambda episode, turn, value: value * factor) for credited in groups]
