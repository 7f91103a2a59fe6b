from collections.abc import Sequence
from statistics import fmean

from upturn.adjustments import Adjustment
from upturn.credit import Advantages
from upturn.records import Episode
from upturn.tools import SECONDS


class ByDuration(Adjustment):
    """Weigh each episode by the time that its calls took, over the step's mean."""

    signal: str = SECONDS

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.signal})

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        def duration(episode: Episode) -> float:
            return sum(turn.signals.get(self.signal, 0.0) for turn in episode.turns)

        if not (mean := fmean([duration(episode) for own in groups for episode in own.episodes] or [0.0])):
            return list(groups)
        return [own.changed(lambda episode, turn, value: value * duration(episode) / mean) for own in groups]
