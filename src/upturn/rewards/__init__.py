"""Rewards turn an episode's evidence into named scores. Unscored is not zero."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum, isfinite
from typing import ClassVar

from upturn.errors import UpturnError
from upturn.parts import Part
from upturn.records import Episode, Group, Stop, Task


class Reward(Part):
    package: ClassVar[str] = __name__

    weight: float = 1.0

    @abstractmethod
    def __call__(self, task: Task, episode: Episode) -> float | None:
        """The score before weighting. None: it cannot be scored."""

    @property
    def signals(self) -> frozenset[str]:
        """The verdict's signals that this reads."""
        return frozenset()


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


def score(groups: Sequence[Group], rewards: Mapping[str, Reward], max_unscored: float = 1.0) -> dict[str, Score]:
    """Every episode's score, by its id. If more than the share `max_unscored` has none, that is an error."""
    scores = {}
    for group in groups:
        for episode in group.episodes:
            broken = episode.stop is Stop.INFRASTRUCTURE_ERROR
            parts = {name: None if broken else _finite(part(group.task, episode)) for name, part in rewards.items()}
            weighted = [rewards[name].weight * value for name, value in parts.items() if value is not None]
            scores[episode.id] = Score(parts, _finite(fsum(weighted)) if len(weighted) == len(parts) else None)
    if (unscored := sum(entry.reward is None for entry in scores.values())) > max_unscored * len(scores):
        worst = max(rewards, key=lambda name: sum(entry.parts[name] is None for entry in scores.values()))
        raise UpturnError(
            f"{unscored} of {len(scores)} episodes have no score, which is more than episode.max_error_share "
            f"({max_unscored:g}) allows; see rl.rewards.{worst}"
        )
    return scores


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and isfinite(value) else None
