from collections.abc import Sequence

from pydantic import Field

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._trees import Tree


class OneTurn(Tree):
    """Take one turn of each first episode several times, and play each to the end (REFUEL, SWEET-RL)."""

    roots: float = Field(0.5, gt=0, le=1)
    at: str | None = None  # A turn signal. The turn is drawn among those that have it, if any does.

    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        places = []
        for episode in (episode for episode in episodes if not episode.root):
            own = [number for number, turn in enumerate(episode.turns) if not turn.given] or [0]
            marked = [number for number in own if episode.turns[number].signals.get(self.at or "")]
            places.append((episode, exploration.rng.choice(marked or own)))
        return [places[number % len(places)] for number in range(count)]

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(filter(None, [self.at]))
