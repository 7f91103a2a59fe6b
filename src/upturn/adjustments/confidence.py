from collections.abc import Sequence
from math import exp
from statistics import fmean
from typing import ClassVar

from pydantic import Field, PositiveFloat

from upturn.adjustments import Adjustment
from upturn.credit import Advantages


class Confidence(Adjustment):
    """Weigh a group's turns by how sure the policy was of them. The weights average 1, and no sign changes (AEM)."""

    needs: ClassVar[frozenset[str]] = frozenset({"token_entropies"})

    strength: float = Field(1.0, ge=0, le=100)
    min_range: PositiveFloat = 0.1  # Of the turns' mean entropies. A group with less is left as it is.

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [self._weighed(credited) for credited in groups]

    def _weighed(self, credited: Advantages) -> Advantages:
        column = credited.group.columns["token_entropies"]
        entropies = {turn.id: fmean(column[turn.id]) for episode in credited.group.episodes for turn in episode.turns}
        low, high = min(entropies.values(), default=0.0), max(entropies.values(), default=0.0)
        if high - low < self.min_range:
            return credited
        weights = {name: exp(-self.strength * (value - low) / (high - low)) for name, value in entropies.items()}
        mean = fmean(weights.values())
        return credited.changed(lambda episode, turn, value: value * weights[turn.id] / mean)
