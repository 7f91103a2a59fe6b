"""Credit: pure arithmetic from scores and columns to advantages, before anything is flattened into tokens."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import add
from typing import ClassVar, Self, TypeVar

from upturn.errors import UpturnError
from upturn.parts import Part
from upturn.records import Episode, Turn
from upturn.scores import Column, ScoredGroup

T = TypeVar("T")
MAIN = "main"  # The track that loss terms follow unless they name another.
TurnCredit = float | tuple[float, ...] | None  # For the whole turn, or for each sampled token. None: it is left out.
Track = Mapping[str, tuple[TurnCredit, ...]]  # By the episode's id, with an entry for each turn.


def per_token(credit: TurnCredit, turn: Turn) -> tuple[float, ...]:
    return () if credit is None else credit if isinstance(credit, tuple) else (credit,) * len(turn.sampled_ids)


def any_advantage(credits: Iterable[TurnCredit]) -> bool:
    return any(any(credit) if isinstance(credit, tuple) else credit for credit in credits)


def track_of(group: ScoredGroup, rows: Iterable[Iterable[TurnCredit]]) -> Track:
    """`rows` are [episode][turn]."""
    return {episode.id: tuple(row) for episode, row in zip(group.episodes, rows, strict=True)}


@dataclass(frozen=True)
class Credited:
    """One episode as it is trained on."""

    episode: Episode
    advantages: tuple[TurnCredit, ...]
    tracks: Mapping[str, tuple[TurnCredit, ...]] = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)  # Its group's.

    def with_turns(self, is_kept: Callable[[Turn], bool]) -> Self:
        def kept(row: Sequence[T]) -> tuple[T, ...]:
            return tuple(value for value, turn in zip(row, self.episode.turns, strict=True) if is_kept(turn))

        episode, tracks = replace(self.episode, turns=kept(self.episode.turns)), self.tracks.items()
        return replace(self, episode=episode, advantages=kept(self.advantages), tracks={n: kept(t) for n, t in tracks})


@dataclass(frozen=True)
class Advantages:
    group: ScoredGroup
    by_episode: Track  # An episode that is not here is not trained on.
    tracks: Mapping[str, Track] = field(default_factory=dict)  # More advantages, each for a loss term of its own.
    targets: Mapping[str, Track] = field(default_factory=dict)  # What a critic should have said, by its column.

    @classmethod
    def none(cls, group: ScoredGroup) -> Self:
        return cls(group, {})

    @classmethod
    def per_episode(cls, group: ScoredGroup, values: Iterable[float]) -> Self:
        return cls.per_turn(group, ([float(v)] * len(e.turns) for e, v in zip(group.episodes, values, strict=True)))

    @classmethod
    def per_turn(cls, group: ScoredGroup, rows: Iterable[Iterable[TurnCredit]]) -> Self:
        return cls(group, track_of(group, rows))

    @property
    def episodes(self) -> list[Episode]:
        """Those that are trained on."""
        return [episode for episode in self.group.episodes if episode.id in self.by_episode and episode.turns]

    @property
    def informative(self) -> bool:
        return any(any_advantage(row) for track in (self.by_episode, *self.tracks.values()) for row in track.values())

    def mean_of(self, episode: Episode) -> float:
        """Over its trained tokens."""
        pairs = zip(self.by_episode[episode.id], episode.turns, strict=True)
        values = [value for credit, turn in pairs for value in per_token(credit, turn)]
        return sum(values) / max(len(values), 1)

    def only(self, ids: Container[str]) -> Self:
        """The others stay in the group, where they have already counted towards the baseline."""
        return replace(self, by_episode={name: row for name, row in self.by_episode.items() if name in ids})

    def without_turns(self, ids: Container[str]) -> Self:
        """They stay as the context of later turns, and are left out of every track."""

        def thinned(track: Track) -> Track:
            rows = {e.id: zip(e.turns, track[e.id], strict=True) for e in self.episodes}
            return {name: tuple(None if t.id in ids else credit for t, credit in row) for name, row in rows.items()}

        return replace(
            self, by_episode=thinned(self.by_episode), tracks={n: thinned(t) for n, t in self.tracks.items()}
        )

    def with_each_turn(self, change: Callable[[Episode, Turn, TurnCredit], TurnCredit]) -> Self:
        """With each turn's entry in the main track passed through a function."""
        rows = {e.id: zip(e.turns, self.by_episode[e.id], strict=True) for e in self.episodes}
        return replace(self, by_episode={e.id: tuple(change(e, *pair) for pair in rows[e.id]) for e in self.episodes})

    def changed(self, change: Callable[[Episode, Turn, float], float]) -> Self:
        """With each advantage of the main track passed through a function."""

        def of_turn(episode: Episode, turn: Turn, credit: TurnCredit) -> TurnCredit:
            if isinstance(credit, tuple):
                return tuple(change(episode, turn, value) for value in credit)
            return None if credit is None else change(episode, turn, credit)

        return self.with_each_turn(of_turn)

    def plus(self, extra: Callable[[Turn], Sequence[float]]) -> Self:
        """With a number added for each token. A turn for which there are none stays as it is."""

        def of_turn(episode: Episode, turn: Turn, credit: TurnCredit) -> TurnCredit:
            more = extra(turn) if credit is not None else ()
            return tuple(map(add, per_token(credit, turn), more)) if more else credit

        return self.with_each_turn(of_turn)


def credited_episodes(groups: Sequence[Advantages]) -> list[Credited]:
    return [
        Credited(e, own.by_episode[e.id], {name: track[e.id] for name, track in own.tracks.items()}, own.group.columns)
        for own in groups
        for e in own.episodes
    ]


class Credit(Part):
    """One that needs `siblings` is never given a group of fewer than two scored episodes by the loop."""

    package: ClassVar[str] = __name__

    @abstractmethod
    def __call__(self, group: ScoredGroup) -> Advantages: ...

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        """Learn from a finished step. Nothing else may change its state."""

    def assign(self, group: ScoredGroup) -> Advantages:
        # With nothing to compare with, verl passes the raw reward through instead.
        found = Advantages.none(group) if len(group.episodes) < 1 + ("siblings" in self.needs) else self(group)
        if not isinstance(found, Advantages):
            raise UpturnError(f"rl.credit returned a {type(found).__name__}; use Advantages.per_episode or per_turn")
        for episode in found.episodes:
            if (given := len(found.by_episode[episode.id])) != len(episode.turns):
                raise UpturnError(f"rl.credit gave {given} advantages for an episode of {len(episode.turns)} turns")
        return found
