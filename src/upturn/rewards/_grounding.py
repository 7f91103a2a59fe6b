from typing import ClassVar

from upturn.records import Episode, Task
from upturn.rewards import Reward


class Grounding(Reward):
    """One of the signals of `images.grounding`. An episode earns its mean, so aiming more often earns no more."""

    signal: ClassVar[str]

    def __call__(self, task: Task, episode: Episode) -> list[float]:
        aims = sum(turn.signals.get("aimed", 0.0) for turn in episode.turns)
        return [turn.signals.get(self.signal, 0.0) / max(aims, 1.0) for turn in episode.turns]

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({"aimed", self.signal})
