"""How well a reward, such as a judge's, agrees with the environment's verdicts."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from random import Random
from statistics import fmean, quantiles
from typing import Any

from upturn.hashing import fraction_of
from upturn.records import Group
from upturn.rewards import Reward, total

DRAWS = 400
Graded = tuple[float, bool]  # A score, and whether the episode succeeded.


def sample_with_verdicts(groups: Iterable[Group], episodes: int) -> list[Group]:
    """Whole groups in a fixed random order, until there are so many episodes. 0 takes all. Ids are made unique."""
    chosen, count = [], 0
    for number, group in sorted(enumerate(groups), key=lambda pair: fraction_of("agreement", pair[0])):
        known = tuple(replace(e, id=f"{number}/{e.id}") for e in group.episodes if e.verdict)
        if known and (count < episodes or not episodes):
            chosen.append(Group(group.task, known))
            count += len(known)
    return chosen


def agreement(groups: Sequence[Group], rewards: Mapping[str, Reward]) -> dict[str, dict[str, Any]]:
    """Of each reward, and of their weighted sum as `total` if there are several. Every episode needs a verdict."""
    columns = {name: {key: total(v) for key, v in part.of_groups(groups).items()} for name, part in rewards.items()}
    weighted = {
        name: {key: None if value is None else rewards[name].weight * value for key, value in column.items()}
        for name, column in columns.items()
    }
    if len(rewards) > 1:
        parts = {e.id: [column[e.id] for column in weighted.values()] for group in groups for e in group.episodes}
        weighted["total"] = {key: None if None in own else sum(filter(None, own), 0.0) for key, own in parts.items()}
    return {name: _figures(groups, column) for name, column in weighted.items()}


def _figures(groups: Sequence[Group], scores: Mapping[str, float | None]) -> dict[str, Any]:
    graded = [[(s, e.outcome == "success") for e in g.episodes if (s := scores[e.id]) is not None] for g in groups]
    families: dict[str, list[Graded]] = defaultdict(list)
    for group, own in zip(groups, graded, strict=True):
        families[group.task.family] += own
    every = [pair for own in graded for pair in own]
    sides = {won: [score for score, success in every if success == won] for won in (True, False)}
    low, high = _interval(list(families.values()))
    return {
        "successes": len(sides[True]),
        "failures": len(sides[False]),
        "unscored": len(scores) - len(every),
        "mean_of_successes": fmean(sides[True]) if sides[True] else None,
        "mean_of_failures": fmean(sides[False]) if sides[False] else None,
        "ranked_right": _ranked_right([every]),
        "low": low,
        "high": high,
        "ranked_right_in_groups": _ranked_right(graded),
    }


def _ranked_right(pools: Iterable[Sequence[Graded]]) -> float | None:
    """The share of the pairs of a success and a failure, within each pool, that are in order. A tie is a half."""
    right, pairs = 0.0, 0
    for pool in pools:
        failures = sorted(score for score, success in pool if not success)
        for score in (score for score, success in pool if success):
            right += (bisect_left(failures, score) + bisect_right(failures, score)) / 2
            pairs += len(failures)
    return right / pairs if pairs else None


def _interval(families: Sequence[Sequence[Graded]]) -> tuple[float | None, float | None]:
    """95%, by drawing families again."""
    rng = Random(0)
    draws = ([pair for family in rng.choices(families, k=len(families)) for pair in family] for _ in range(DRAWS))
    shares = [share for draw in draws if (share := _ranked_right([draw])) is not None]
    if len(families) < 2 or len(shares) < 2:
        return None, None
    cuts = quantiles(shares, n=40, method="inclusive")
    return cuts[0], cuts[-1]
