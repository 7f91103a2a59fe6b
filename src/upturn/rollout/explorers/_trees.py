"""Trees that are grown in rounds, to as many leaves as the group's size."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import ClassVar

from pydantic import Field, PositiveInt

from upturn.records import Episode, Turn
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


@dataclass(frozen=True)
class Place:
    """A state from which a turn was taken."""

    number: int  # Of that turn.
    episodes: tuple[Episode, ...]  # Those that pass through it.

    @property
    def turns(self) -> list[Turn]:
        """The different ones that were taken there."""
        return list({e.turns[self.number].id: e.turns[self.number] for e in self.episodes}.values())


def places_in(episodes: Sequence[Episode]) -> list[Place]:
    """All episodes pass through the first."""
    through = defaultdict(list)
    for episode in episodes:
        for number, turn in enumerate(episode.turns):
            through[number, turn.parent].append(episode)
    return [Place(number, tuple(own)) for (number, _), own in through.items()]


def surprise(turn: Turn) -> float:
    """The mean negative log-probability of its tokens, which estimates their entropy."""
    return -fmean(turn.logprobs or [0.0])


class Tree(Explorer):
    needs: ClassVar[frozenset[str]] = frozenset({"forks", "siblings"})

    roots: float = Field(default=1 / 3, gt=0, le=1)  # The share of the leaves that are played from the start.
    rounds: PositiveInt = 1

    @abstractmethod
    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        """Where to fork: so many episodes, each with the number of a turn. Every episode here has turns."""

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        episodes = await exploration.play(range(max(1, round(self.roots * exploration.size))))
        for left in range(self.rounds, 0, -1):
            count, grown = -(-(exploration.size - len(episodes)) // left), [e for e in episodes if e.turns]
            chosen = enumerate(self.choose(grown, count, exploration) if grown and count else (), len(episodes))
            episodes += await exploration.gather(exploration.fork(*place, number) for number, place in chosen)
        return episodes


def best_of(ranked: Sequence[tuple[float, Episode, int]], count: int) -> list[tuple[Episode, int]]:
    """Those of highest score. If there are too few, they are taken again."""
    best = sorted(ranked, key=lambda entry: -entry[0])
    return [best[number % len(best)][1:] for number in range(count)]
