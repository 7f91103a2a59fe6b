import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from math import sqrt
from statistics import fmean

from upturn.records import Episode, Group, text_of
from upturn.rewards import GroupReward, Value


class Resemblance(GroupReward):
    """For a failure, the mean cosine similarity of its replies to those of the group's successes (GTPO).

    The paper embeds them with a model. Here the vector counts the pairs of neighbouring words and signs.
    """

    def of_group(self, group: Group) -> Sequence[Value]:
        right = [_pairs(episode) for episode in group.episodes if episode.outcome == "success"]

        def of(episode: Episode) -> float | None:
            if episode.outcome != "failure":
                return None if episode.verdict is None else 0.0
            own = _pairs(episode)
            return fmean([_cosine(own, other) for other in right] or [0.0])

        return [of(episode) for episode in group.episodes]


def _pairs(episode: Episode) -> Counter[tuple[str, str]]:
    texts = (text_of(turn.message | {"reasoning_content": None}) for turn in episode.turns)
    return Counter(pair for text in texts for pair in pairwise(re.findall(r"\w+|\S", text)))


def _cosine(a: Counter[tuple[str, str]], b: Counter[tuple[str, str]]) -> float:
    shared = sum(count * b[pair] for pair, count in a.items())
    return shared and shared / sqrt(sum(n * n for n in a.values()) * sum(n * n for n in b.values()))
