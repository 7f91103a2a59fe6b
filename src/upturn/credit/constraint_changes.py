from collections import defaultdict
from itertools import pairwise
from statistics import fmean
from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.estimates import pooled, same_turn, z_scores
from upturn.scores import ScoredGroup


class ConstraintChanges(Credit):
    """Each reward is a constraint, and a turn earns the change in how well they are met (TRIP-Bench's GTPO).

    A reward for the whole episode applies to its last turn. All are normalised, so only a weight's sign counts.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        constraints: dict[str, dict[tuple[int, int], float]] = defaultdict(dict)
        for place, (episode, parts) in enumerate(zip(group.episodes, group.all_parts(), strict=True)):
            for name, value in parts.items() if episode.turns else ():
                scores = enumerate(value) if isinstance(value, tuple) else [(len(episode.turns) - 1, value)]
                constraints[name] |= {(place, turn): score for turn, score in scores}
        met = defaultdict(list)
        for applied in constraints.values():
            for where, score in zip(applied, z_scores(list(applied.values())), strict=True):
                met[where].append(score)
        levels = [[fmean(met[n, t] or [0.0]) for t in range(len(e.turns))] for n, e in enumerate(group.episodes)]
        changes = [[now - before for before, now in pairwise([0.0, *row])] for row in levels]
        return Advantages.per_turn(group, pooled(changes, z_scores, same_turn))
