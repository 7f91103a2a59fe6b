"""Rewards turn an episode's evidence into named scores. Unscored is not zero."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from math import fsum, isfinite
from typing import ClassVar, NamedTuple

from upturn.errors import UpturnError
from upturn.parts import Part
from upturn.records import Episode, Group, Stop, Task
from upturn.scores import Score

Value = float | Sequence[float] | None  # One for the episode, or one for each turn. None: it cannot be scored.


class Reward(Part):
    package: ClassVar[str] = __name__

    weight: float = 1.0

    @abstractmethod
    def __call__(self, task: Task, episode: Episode) -> Value:
        """The score before weighting."""

    def of_all(self, episodes: Sequence[tuple[Task, Episode]]) -> list[Value]:
        """Override it to score a step's episodes side by side."""
        return [self(task, episode) for task, episode in episodes]

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        """By the episodes' ids."""
        pairs = [(group.task, episode) for group in groups for episode in group.episodes]
        return {episode.id: value for (_, episode), value in zip(pairs, self.of_all(pairs), strict=True)}

    @property
    def signals(self) -> frozenset[str]:
        """The verdict's signals that this reads."""
        return frozenset()


class GroupReward(Reward):
    """A score that depends on the episode's siblings. It is shown none that another reward has left unscored."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    @abstractmethod
    def of_group(self, group: Group) -> Sequence[Value]: ...

    def __call__(self, task: Task, episode: Episode) -> Value:
        return self.of_group(Group(task, (episode,)))[0]

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        return {e.id: v for g in groups if g.episodes for e, v in zip(g.episodes, self.of_group(g), strict=True)}


def total(value: Value) -> float | None:
    """None unless all of it is finite."""
    if value is None:
        return None
    numbers = list(value) if isinstance(value, Sequence) else [value]
    if not all(number is not None and isfinite(number) for number in numbers) or not isfinite(sum(numbers)):
        return None
    return fsum(numbers)


def score(groups: Sequence[Group], rewards: Mapping[str, Reward]) -> dict[str, Score]:
    """Every episode's score, by its id."""
    return scored(groups, rewards).scores


class Scored(NamedTuple):
    scores: dict[str, Score]
    failures: Counter[str]  # How many episodes each reward could not score.


class Tally:
    """Of the unscored episodes, over all shards."""

    def __init__(self) -> None:
        self.episodes, self.unscored, self.failures = 0, 0, Counter[str]()

    def add(self, piece: Scored) -> dict[str, Score]:
        self.episodes, self.failures = self.episodes + len(piece.scores), self.failures + piece.failures
        self.unscored += sum(entry.reward is None for entry in piece.scores.values())
        return piece.scores

    def require_at_most(self, share: float, rewards: Mapping[str, Reward]) -> None:
        if self.unscored > share * self.episodes:
            worst = max(rewards, key=self.failures.__getitem__)
            raise UpturnError(
                f"{self.unscored} of {self.episodes} episodes have no score, which is more than "
                f"episode.max_error_share ({share:g}) allows; see rl.rewards.{worst}"
            )


def scored(groups: Sequence[Group], rewards: Mapping[str, Reward]) -> Scored:
    """Each reward is shown the episodes that all before it could score. Those that compare siblings come last."""
    episodes = [episode for group in groups for episode in group.episodes]
    sound = {episode.id for episode in episodes if episode.stop is not Stop.INFRASTRUCTURE_ERROR}
    columns: dict[str, dict[str, Value]] = {}
    for compares in (False, True):
        shown = [  # Those that are set aside are no siblings of the others.
            Group(group.task, own)
            for group in groups
            for aside in (False, True)
            if (own := tuple(e for e in group.episodes if e.id in sound and e.aside == aside))
        ]
        for name, part in rewards.items():
            if any(isinstance(member, GroupReward) for member in part.members()) == compares:
                columns[name] = part.of_groups(shown)
                sound = {key for key in sound if total(columns[name][key]) is not None}
    scores = {e.id: _score(e, {name: columns[name].get(e.id) for name in rewards}, rewards) for e in episodes}
    failures = Counter(name for name, own in columns.items() for value in own.values() if total(value) is None)
    return Scored(scores, failures)


def _score(episode: Episode, values: Mapping[str, Value], rewards: Mapping[str, Reward]) -> Score:
    parts, by_turn = {name: total(value) for name, value in values.items()}, {}
    for name, value in values.items():
        if isinstance(value, Sequence) and parts[name] is not None:
            if len(value) != len(episode.turns):
                raise UpturnError(f"rl.rewards.{name} gave {len(value)} scores for {len(episode.turns)} turns")
            by_turn[name] = tuple(map(float, value))
    weighted = [rewards[name].weight * value for name, value in parts.items() if value is not None]
    return Score(parts, total(weighted) if len(weighted) == len(parts) else None, by_turn)
