from collections import defaultdict
from collections.abc import Sequence
from math import sqrt
from statistics import fmean
from typing import Literal

from upturn.adjustments import Adjustment
from upturn.credit import Advantages, per_token
from upturn.estimates import all_equal, spread


class Whiten(Adjustment):
    """Give the advantages of the step's tokens a mean of 0 and a variance of 1. Long episodes weigh more."""

    by: Literal["step", "env"] = "step"  # env: each member of a mixture apart (AgentRL).
    scale: bool = True  # Without it, only the mean is taken away.

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        keys = [credited.group.task.env if self.by == "env" else "" for credited in groups]
        pools: dict[str, list[float]] = defaultdict(list)
        for key, credited in zip(keys, groups, strict=True):
            for episode in credited.episodes:
                for pair in zip(credited.by_episode[episode.id], episode.turns, strict=True):
                    pools[key] += per_token(*pair)
        lines = {key: self._line(pools[key]) for key in set(keys)}
        return [_moved(credited, *lines[key]) for key, credited in zip(keys, groups, strict=True)]

    def _line(self, pool: list[float]) -> tuple[float, float]:
        """What to take away, and what to multiply by."""
        if len(pool) < 2:
            return 0.0, 1.0
        if all_equal(pool):
            return 0.0, 0.0
        return fmean(pool), 1 / sqrt(spread(pool) ** 2 + 1e-8) if self.scale else 1.0


def _moved(credited: Advantages, mean: float, factor: float) -> Advantages:
    return credited.changed(lambda episode, turn, value: (value - mean) * factor)
