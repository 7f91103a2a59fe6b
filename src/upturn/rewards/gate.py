from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from upturn.parts import Nested
from upturn.records import Episode, Group, Task
from upturn.rewards import Reward, Value, total


class Gate(Reward):
    """One reward counts only where another reaches a threshold (G-RA). Elsewhere it is not asked for, and is 0."""

    when: Annotated[Reward, Nested(Reward)]  # Its weight has no effect.
    at_least: float = 1.0
    then: Annotated[Reward, Nested(Reward)] = Field(description="its weight multiplies the gate's")

    def __call__(self, task: Task, episode: Episode) -> Value:
        return self.of_groups([Group(task, (episode,))])[episode.id]

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        levels = {name: total(value) for name, value in self.when.of_groups(groups).items()}
        passed = {name for name, level in levels.items() if level is not None and level >= self.at_least}
        inner = self.then.of_groups(
            [replace(g, episodes=tuple(e for e in g.episodes if e.id in passed)) for g in groups]
        )
        closed: dict[str, Value] = {name: None if level is None else 0.0 for name, level in levels.items()}
        return closed | {name: self._weighted(value) for name, value in inner.items()}

    def _weighted(self, value: Value) -> Value:
        if value is None or total(value) is None:
            return None
        return [self.then.weight * v for v in value] if isinstance(value, Sequence) else self.then.weight * value
