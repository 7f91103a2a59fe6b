"""Many settings against their cold starts and against the first of them, with intervals that hold all at once."""

from collections.abc import Sequence
from math import sqrt
from statistics import NormalDist
from typing import Any

import numpy as np

from upturn.evaluation.results import Outcomes
from upturn.evaluation.seeds import shared_tasks, widened
from upturn.evaluation.statistics import paired_difference

Seeds = Sequence[Outcomes]


def ranking(starts: Sequence[Seeds], rows: Sequence[Seeds]) -> dict[str, Any]:
    """Each row has its start. Differences are paired by task and by seed, and Bonferroni's correction shares the 5%.

    An interval has two parts, added in quadrature: one over tasks, and Student's over seeds. A few seeds say little
    of one pair's spread, so it is taken to be no less than that of all rows together. Both parts hold the noise of
    single episodes, so it errs on the wide side.
    """
    from scipy.stats import t

    tasks = shared_tasks([run for seeds in [*starts, *rows] for run in seeds])
    families = [rows[0][0][task]["family"] for task in tasks]
    before, after = (  # (rows, seeds, tasks)
        np.array([[[run[task]["success"] for task in tasks] for run in seeds] for seeds in side])
        for side in (starts, rows)
    )
    comparisons, seeds = 2 * len(rows) - 1, len(rows[0])
    level, freedom = 1 - 0.025 / comparisons, len(rows) * (seeds - 1)
    means = np.concatenate([before[:1], after]).mean(2)
    residuals = means - means.mean(0) - means.mean(1, keepdims=True) + means.mean()

    def difference(gains: np.ndarray) -> dict[str, float]:
        half = 0.0
        if freedom:
            variance = max(2 * np.square(residuals).sum() / freedom, gains.mean(1).var(ddof=1))
            half = t.ppf(level, freedom) * sqrt(variance / seeds)
        return widened(*paired_difference(gains.mean(0).tolist(), families, NormalDist().inv_cdf(level)), half)

    def of(success: np.ndarray) -> dict[str, Any]:
        return {"success": float(success.mean(1).mean()), "by_seed": success.mean(1).tolist()}

    entries = [
        of(own) | {"vs_start": difference(own - start), "vs_first": difference(own - after[0]) if place else None}
        for place, (start, own) in enumerate(zip(before, after, strict=True))
    ]
    return {"tasks": len(tasks), "comparisons": comparisons, "start": of(before[0]), "rows": entries}
