from upturn.records import Episode, Task
from upturn.rewards import Reward


class Signal(Reward):
    """One of the named signals in the environment's verdict. Where there is no such signal, the score is `default`."""

    name: str
    default: float | None = None

    def __call__(self, task: Task, episode: Episode) -> float | None:
        return episode.verdict.signals.get(self.name, self.default) if episode.verdict else None

    @property
    def signals(self) -> frozenset[str]:
        return frozenset({self.name})
