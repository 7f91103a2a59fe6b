from collections.abc import Sequence

from pydantic import Field, NonNegativeFloat, PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._trees import Tree, best_of, places_in, surprise


class UncertainTree(Tree):
    """Take again the turns of which the policy was least sure, unless they have many siblings already (AT2PO)."""

    roots: float = Field(0.45, gt=0, le=1)
    rounds: PositiveInt = 2
    sibling_cost: NonNegativeFloat = 0.05
    last_turns: bool = False  # Whether an episode's last turn may be taken again while there are others.

    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        ranked = [
            (surprise(episode.turns[place.number]) - self.sibling_cost * (len(place.turns) - 1), episode, place.number)
            for place in places_in(episodes)
            for episode in {e.turns[place.number].id: e for e in place.episodes}.values()
        ]
        inner = [entry for entry in ranked if self.last_turns or entry[2] < len(entry[1].turns) - 1]
        return best_of(inner or ranked, count)
