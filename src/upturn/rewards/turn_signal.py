from upturn.records import Episode, Task
from upturn.rewards import Reward


class TurnSignal(Reward):
    """One of the named signals of each turn. A turn without it earns 0."""

    name: str
    at_most: float | None = None
    average: bool = False  # Divide by the number of turns.

    def __call__(self, task: Task, episode: Episode) -> list[float]:
        values = [turn.signals.get(self.name, 0.0) for turn in episode.turns]
        values = values if self.at_most is None else [min(value, self.at_most) for value in values]
        return [value / len(values) for value in values] if self.average else values

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.name})
