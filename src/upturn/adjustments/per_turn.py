from collections.abc import Sequence

from upturn.adjustments import Adjustment
from upturn.credit import Advantages


class PerTurn(Adjustment):
    """Divide by the episode's turns. Where each turn is a sample, a group's advantages then still sum to 0 (STEPO)."""

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [credited.changed(lambda episode, turn, value: value / len(episode.turns)) for credited in groups]
