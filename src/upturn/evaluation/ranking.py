"""Many settings against their cold start and against the first of them, with intervals that hold all at once."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from upturn.errors import InputError
from upturn.evaluation.results import Outcomes
from upturn.evaluation.statistics import paired_difference

Seeds = Sequence[Outcomes]


def ranking(start: Seeds, rows: Sequence[Seeds]) -> dict[str, Any]:
    """Differences are paired by task and by seed, and Bonferroni's correction shares the 5% among them.

    An interval has two parts, added in quadrature: one over tasks, and Student's over seeds. A few seeds say little
    of one row's spread, so all rows pool theirs. Both parts hold the noise of single episodes, so it errs on the wide
    side.
    """
    from scipy.stats import t

    every = [start, *rows]
    if not (tasks := [task for task in start[0] if all(task in run for seeds in every for run in seeds)]):
        raise InputError("the runs have no evaluated task in common, so they cannot be paired")
    success = np.array([[[run[task]["success"] for task in tasks] for run in seeds] for seeds in every])
    means, families = success.mean(2), [start[0][task]["family"] for task in tasks]  # (rows, seeds)
    comparisons, by_seeds = 2 * len(rows) - 1, 0.0
    level = 1 - 0.025 / comparisons
    if freedom := len(rows) * (len(start) - 1):
        residuals = means - means.mean(0) - means.mean(1, keepdims=True) + means.mean()
        by_seeds = t.ppf(level, freedom) * sqrt(2 * np.square(residuals).sum() / freedom / len(start))

    def difference(after: int, before: int) -> dict[str, float]:
        by_task = (success[after] - success[before]).mean(0).tolist()
        delta, low, high = paired_difference(by_task, families, NormalDist().inv_cdf(level))
        low, high = delta - hypot(delta - low, by_seeds), delta + hypot(high - delta, by_seeds)
        return {"delta": delta, "low": max(low, -1.0), "high": min(high, 1.0)}

    def of(place: int) -> dict[str, Any]:
        return {"success": float(means[place].mean()), "by_seed": means[place].tolist()}

    entries = [
        of(place) | {"vs_start": difference(place, 0), "vs_first": difference(place, 1) if place > 1 else None}
        for place in range(1, len(every))
    ]
    return {"tasks": len(tasks), "comparisons": comparisons, "start": of(0), "rows": entries}
