"""The difference between two settings, each trained with one or more seeds."""

from collections.abc import Sequence
from math import hypot, sqrt
from statistics import fmean
from typing import Any

from upturn.errors import InputError
from upturn.evaluation.results import Outcome, Outcomes, by_tag, compare


def compare_across_seeds(after: Sequence[Outcomes], before: Sequence[Outcomes]) -> dict[str, Any]:
    """`after` minus `before`, on the tasks that every run has. With one run each, the interval covers only the tasks.

    Otherwise Student's interval for the runs' means is added in quadrature. Both parts hold the noise of single
    episodes, so the sum errs on the wide side.
    """
    shared = shared_tasks([*after, *before])
    sides = [[{task: run[task] for task in shared} for run in side] for side in (after, before)]
    tags = {tag: [[by_tag(run).get(tag, {}) for run in side] for side in sides] for tag in by_tag(sides[0][0])}
    return _difference(*sides) | {"tags": {tag: _difference(*own) for tag, own in tags.items() if all(map(all, own))}}


def shared_tasks(runs: Sequence[Outcomes]) -> list[str]:
    if not (tasks := [task for task in runs[0] if all(task in run for run in runs)]):
        raise InputError("the runs have no evaluated task in common, so they cannot be paired")
    return tasks


def widened(delta: float, low: float, high: float, half: float) -> dict[str, float]:
    """An interval of a difference in success, with another half-width added in quadrature."""
    low, high = delta - hypot(delta - low, half), delta + hypot(high - delta, half)
    return {"delta": delta, "low": max(low, -1.0), "high": min(high, 1.0)}


def _difference(after: Sequence[Outcomes], before: Sequence[Outcomes]) -> dict[str, Any]:
    result: dict[str, Any] = compare(_pooled(after), _pooled(before))
    means = [[fmean(outcome["success"] for outcome in run.values()) for run in side] for side in (after, before)]
    if freedom := len(after) + len(before) - 2:
        from scipy.stats import t

        variance = sum((mean - fmean(side)) ** 2 for side in means for mean in side) / freedom
        half = t.ppf(0.975, freedom) * sqrt(variance * (1 / len(after) + 1 / len(before)))
        result |= widened(result["delta"], result["low"], result["high"], half)
    return result | {"after": means[0], "before": means[1]}


def _pooled(runs: Sequence[Outcomes]) -> Outcomes:
    return {
        task: Outcome(success=fmean(run[task]["success"] for run in runs), family=first["family"], tags=first["tags"])
        for task, first in runs[0].items()
        if all(task in run for run in runs)
    }
