from collections.abc import Sequence
from statistics import fmean

from upturn.adjustments import Adjustment
from upturn.credit import Advantages


class ByTaskSignal(Adjustment):
    """Weigh each group by a turn signal that describes its task, over the step's mean.

    The group's largest value counts, since a malformed reply has none. A group with none keeps its advantages.
    """

    signal: str

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.signal})

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        sizes = [
            max((turn.signals.get(self.signal, 0.0) for episode in own.episodes for turn in episode.turns), default=0.0)
            for own in groups
        ]
        mean = fmean([size for size in sizes if size > 0] or [1.0])

        def weighed(own: Advantages, size: float) -> Advantages:
            return own.changed(lambda episode, turn, value: value * size / mean) if size > 0 else own

        return [*map(weighed, groups, sizes)]
