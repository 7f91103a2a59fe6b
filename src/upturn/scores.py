"""What is known of a step's episodes once they are played: rewards, and the columns that annotators add."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import fsum
from operator import add
from statistics import fmean
from typing import Self

from upturn.records import Episode, Group, Task, Turn

Parts = Mapping[str, float | tuple[float, ...]]  # Weighted rewards by name: for the episode, or for each turn.
Column = Mapping[str, tuple[float, ...]]  # By the turn's id: one number for the turn, or one for each sampled token.


def whole_of(part: float | tuple[float, ...]) -> float:
    """One of `Parts`, over the whole episode."""
    return fsum(part) if isinstance(part, tuple) else part


def _at(places: Sequence[int], part: float | tuple[float, ...], inherits: bool) -> float | tuple[float, ...]:
    if not isinstance(part, tuple):
        return part
    if not inherits:
        return tuple(part[place] for place in places)
    bounds = pairwise([0, *places[1:], len(part)])
    return tuple(fsum(part[start:end]) for start, end in bounds) if places else fsum(part)


@dataclass(frozen=True)
class Score:
    parts: Mapping[str, float | None]  # Before weighting.
    reward: float | None  # The weighted sum. None if any part is.
    by_turn: Mapping[str, tuple[float, ...]] = field(default_factory=dict)  # What those parts that have it sum from.


@dataclass(frozen=True)
class ScoredGroup:
    """A group without its unscored episodes, and its episodes without their given turns."""

    task: Task
    episodes: tuple[Episode, ...]
    rewards: tuple[float, ...]
    parts: Mapping[str, Parts] = field(default_factory=dict)  # By the episode's id.
    columns: Mapping[str, Column] = field(default_factory=dict)
    played: Mapping[str, Episode] = field(default_factory=dict)  # As they were, of those that have lost turns.

    @classmethod
    def of(cls, group: Group, scores: Mapping[str, Score], weights: Mapping[str, float] | None = None) -> Self:
        """`weights` are those that made the rewards. With none, the parts are not kept apart."""

        def weighted(score: Score, weights: Mapping[str, float]) -> Parts:
            whole = {name: weights[name] * value for name, value in score.parts.items() if value is not None}
            return whole | {name: tuple(weights[name] * v for v in values) for name, values in score.by_turn.items()}

        rewards = {e.id: reward for e in group.episodes if (reward := scores[e.id].reward) is not None}
        episodes = tuple(episode for episode in group.episodes if episode.id in rewards and not episode.aside)
        parts = {e.id: weighted(scores[e.id], weights) for e in episodes} if weights else {}
        whole = cls(group.task, episodes, tuple(rewards[e.id] for e in episodes), parts)
        return whole.with_turns(lambda turn: not turn.given, inherits=True)

    def with_turns(self, is_kept: Callable[[Turn], bool], *, inherits: bool) -> Self:
        """With `inherits`, the rewards of a turn that goes are added to the last that stays before it. Else they go."""
        episodes, rewards, parts, played = [], [], dict(self.parts), dict(self.played)
        for episode, reward, own in zip(self.episodes, self.rewards, self.all_parts(), strict=True):
            kept = [place for place, turn in enumerate(episode.turns) if is_kept(turn)]
            if len(kept) < len(episode.turns):
                played.setdefault(episode.id, episode)
                parts[episode.id] = {name: _at(kept, part, inherits) for name, part in own.items()}
                episode = replace(episode, turns=tuple(episode.turns[place] for place in kept))
                reward = reward if inherits else fsum(map(whole_of, parts[episode.id].values()))
            episodes.append(episode)
            rewards.append(reward)
        return replace(self, episodes=tuple(episodes), rewards=tuple(rewards), parts=parts, played=played)

    def whole(self, episode: Episode) -> Episode:
        return self.played.get(episode.id, episode)

    @property
    def solve_rate(self) -> float | None:
        verdicts = [episode.verdict.success for episode in self.episodes if episode.verdict]
        return fmean(verdicts) if verdicts else None

    def all_parts(self) -> list[Parts]:
        """Of each episode."""
        return [self.parts.get(e.id, {"reward": r}) for e, r in zip(self.episodes, self.rewards, strict=True)]

    def outcomes(self) -> list[float]:
        """The sum of the rewards that are for an episode as a whole."""
        return [fsum(value for value in parts.values() if not isinstance(value, tuple)) for parts in self.all_parts()]

    def process_rewards(self) -> list[list[float]]:
        """[episode][turn] The sum of the rewards that are given turn by turn."""
        return [
            [fsum(value[t] for value in parts.values() if isinstance(value, tuple)) for t in range(len(episode.turns))]
            for episode, parts in zip(self.episodes, self.all_parts(), strict=True)
        ]

    def turn_rewards(self) -> list[list[float]]:
        """[episode][turn] All rewards, with the outcome on the last turn."""
        rows = zip(self.process_rewards(), self.outcomes(), strict=True)
        return [[*row[:-1], row[-1] + outcome] if row else [] for row, outcome in rows]

    def by_turn(self, column: str) -> list[list[float]]:
        """[episode][turn] A column, averaged over each turn's tokens if it has a number for each."""
        return [[fmean(self.columns[column][turn.id]) for turn in episode.turns] for episode in self.episodes]

    def by_token(self, column: str) -> list[list[tuple[float, ...]]]:
        """[episode][turn][token]"""
        return [[self.columns[column][turn.id] for turn in episode.turns] for episode in self.episodes]

    def only(self, ids: Container[str]) -> Self:
        kept = [(e, reward) for e, reward in zip(self.episodes, self.rewards, strict=True) if e.id in ids]
        parts = {name: own for name, own in self.parts.items() if name in ids}
        return replace(self, episodes=tuple(e for e, _ in kept), rewards=tuple(r for _, r in kept), parts=parts)

    def joined(self, other: "ScoredGroup") -> Self:
        """Before either is annotated."""
        episodes, rewards = self.episodes + other.episodes, self.rewards + other.rewards
        parts, played = {**self.parts, **other.parts}, {**self.played, **other.played}
        return replace(self, episodes=episodes, rewards=rewards, parts=parts, played=played)

    def with_column(self, name: str, values: Column) -> Self:
        own = {turn.id: values[turn.id] for episode in self.episodes for turn in episode.turns}
        return replace(self, columns={**self.columns, name: own})

    def with_turn_reward(self, name: str, rows: Sequence[Sequence[float]]) -> Self:
        """`rows` are [episode][turn], and weighted."""
        every = list(zip(self.episodes, self.all_parts(), rows, strict=True))
        parts = {episode.id: {**own, name: tuple(row)} for episode, own, row in every}
        # A replayed episode has had this reward once.
        gains = (fsum(row) - whole_of(own.get(name, 0.0)) for _, own, row in every)
        return replace(self, rewards=tuple(map(add, self.rewards, gains)), parts=parts)
