from collections.abc import Sequence
from math import log, sqrt
from statistics import fmean

from pydantic import NonNegativeFloat, PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._trees import Tree, best_of, places_in


class UctTree(Tree):
    """Go on from the states with the highest upper confidence bound on their rate of success (Agent-R)."""

    rounds: PositiveInt = 2
    curiosity: NonNegativeFloat = 0.25

    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        ranked = []
        for place in places_in(episodes):
            rate = fmean(episode.outcome == "success" for episode in place.episodes)
            bonus = self.curiosity * sqrt(2 * log(len(episodes)) / len(place.episodes))
            ranked.append((rate + bonus, place.episodes[0], place.number))
        return best_of(ranked, count)
