from collections.abc import Sequence
from math import fsum

from pydantic import NonNegativeFloat, PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._trees import Tree, best_of, places_in


class BestFirst(Tree):
    """Go on from the states that the policy finds likeliest, for their depth (BFS-Prover)."""

    rounds: PositiveInt = 2
    depth_power: NonNegativeFloat = 1.0  # A state's log-probability is divided by its depth to this power.
    width: PositiveInt = 3  # Turns from one state, after which others come first.

    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        places = places_in(episodes)
        ranked = []
        for place in [place for place in places if len(place.turns) < self.width] or places:
            path = fsum(value for turn in place.episodes[0].turns[: place.number] for value in turn.logprobs or ())
            ranked.append((path / max(place.number, 1) ** self.depth_power, place.episodes[0], place.number))
        return best_of(ranked, count)
