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

    def of_all(self, episodes: Sequence[tuple[Task, Episode]]) -> list[float | None]:
        """Override it to score a step's episodes side by side."""
        return [self(task, episode) for task, episode in episodes]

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
    played = [(group.task, episode) for group in groups for episode in group.episodes]
    whole = [pair for pair in played if pair[1].stop is not Stop.INFRASTRUCTURE_ERROR]
    ids = [episode.id for _, episode in whole]
    columns = {name: dict(zip(ids, part.of_all(whole), strict=True)) for name, part in rewards.items()}
    scores = {}
    for _, episode in played:
        parts = {name: _finite(column.get(episode.id)) for name, column in columns.items()}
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
