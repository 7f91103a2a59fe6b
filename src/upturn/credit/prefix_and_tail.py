from collections import defaultdict
from math import fsum
from typing import ClassVar

from upturn.credit import Advantages, Credit, TurnCredit
from upturn.estimates import z_scores
from upturn.records import Episode, common_length
from upturn.scores import ScoredGroup


class PrefixAndTail(Credit):
    """A tree's shared turns are compared with the other trees', once. Its tails are compared with all tails (BranPO).

    Where two tails both succeed, the first turn of the longer earns nothing.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        trees: dict[str, list[tuple[Episode, float]]] = defaultdict(list)
        for episode, reward in zip(group.episodes, group.rewards, strict=True):
            trees[episode.tree].append((episode, reward))
        means = [fsum(reward for _, reward in own) / len(own) for own in trees.values()]
        prefixes, rows = dict(zip(trees, z_scores(means), strict=True)), []
        for episode, tail in zip(group.episodes, z_scores(group.rewards), strict=True):
            others = [other for other, _ in trees[episode.tree] if other is not episode]
            shared = (common_length([t.id for t in episode.turns], [t.id for t in other.turns]) for other in others)
            cut = min(shared, default=max(len(episode.turns) - 1, 0))
            is_first = all(episode.id < other.id for other in others)
            row: list[TurnCredit] = [prefixes[episode.tree] if is_first else None] * cut
            row += [tail] * (len(episode.turns) - cut)
            if any(o.outcome == episode.outcome == "success" and len(o.turns) < len(episode.turns) for o in others):
                row[cut] = min(tail, 0.0)
            rows.append(row)
        return Advantages.per_turn(group, rows)
