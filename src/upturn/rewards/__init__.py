"""Rewards turn an episode's evidence into named scores. Unscored is not zero."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum, isfinite
from typing import ClassVar

from upturn.parts import Part
from upturn.records import Episode, Group, Stop, Task


class Reward(Part):
    package: ClassVar[str] = __name__

    weight: float = 1.0

    @abstractmethod
    def __call__(self, task: Task, episode: Episode) -> float | None:
        """The score before weighting. None: it cannot be scored."""


@dataclass(frozen=True)
class Score:
    parts: Mapping[str, float | None]  # Before weighting.
    reward: float | None  # The weighted sum. None if any part is.


@dataclass(frozen=True)
class ScoredGroup:
    """A group without its unscored episodes."""

    task: Task
    episodes: tuple[Episode, ...]
    rewards: tuple[float, ...]

    @classmethod
    def of(cls, group: Group, scores: Mapping[str, Score]) -> "ScoredGroup":
        scored = [(e, reward) for e in group.episodes if (reward := scores[e.id].reward) is not None]
        return cls(group.task, tuple(episode for episode, _ in scored), tuple(reward for _, reward in scored))


def score(groups: Sequence[Group], rewards: Mapping[str, Reward]) -> dict[str, Score]:
    """Every episode's score, by its id."""
    scores = {}
    for group in groups:
        for episode in group.episodes:
            broken = episode.stop is Stop.INFRASTRUCTURE_ERROR
            parts = {name: None if broken else _finite(part(group.task, episode)) for name, part in rewards.items()}
            weighted = [rewards[name].weight * value for name, value in parts.items() if value is not None]
            scores[episode.id] = Score(parts, _finite(fsum(weighted)) if len(weighted) == len(parts) else None)
    return scores


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and isfinite(value) else None
