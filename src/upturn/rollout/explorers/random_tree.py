from collections.abc import Sequence

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._trees import Tree, places_in


class RandomTree(Tree):
    """Each first episode starts a tree, which is forked at states that are drawn evenly (Tree-GRPO)."""

    def choose(self, episodes: Sequence[Episode], count: int, exploration: Exploration) -> list[tuple[Episode, int]]:
        trees = [places_in([e for e in episodes if e.tree == root.id]) for root in episodes if not root.root]
        drawn = (exploration.rng.choice(trees[number % len(trees)]) for number in range(count))
        return [(place.episodes[0], place.number) for place in drawn]
