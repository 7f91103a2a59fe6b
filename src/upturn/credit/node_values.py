from collections import defaultdict
from math import exp, fsum
from statistics import fmean
from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import z_scores
from upturn.scores import ScoredGroup


class NodeValues(Credit):
    """A last turn has its reward's z-score. Any other has the mean of its children's, by their uncertainty (AT2PO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        leaves = dict(zip((episode.id for episode in group.episodes), z_scores(group.rewards), strict=True))
        values: dict[str, float] = {}
        for depth in reversed(range(max(len(episode.turns) for episode in group.episodes))):
            below: dict[str, dict[str, tuple[float, float]]] = defaultdict(dict)  # Each child's surprise and value.
            for episode in (episode for episode in group.episodes if len(episode.turns) > depth):
                turn, *later = episode.turns[depth : depth + 2]
                if later:
                    below[turn.id][later[0].id] = -fmean(later[0].logprobs or [0.0]), values[later[0].id]
                else:
                    below[turn.id][episode.id] = 0.0, leaves[episode.id]
            for name, children in below.items():
                most = max(surprise for surprise, _ in children.values())
                weighted = [(exp(surprise - most), value) for surprise, value in children.values()]
                values[name] = fsum(weight * value for weight, value in weighted) / fsum(w for w, _ in weighted)
        return Advantages.per_turn(group, [[values[turn.id] for turn in episode.turns] for episode in group.episodes])
