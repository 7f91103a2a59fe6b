"""95% intervals for a success rate and for a paired difference.

Tasks come in families (phrasings of one problem) that succeed and fail together, so a family counts as one draw.
"""

from collections import defaultdict
from collections.abc import Sequence
from math import comb, sqrt
from statistics import NormalDist, fmean
from typing import NamedTuple

Z = NormalDist().inv_cdf(0.975)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


def _spread(values: Sequence[float], families: Sequence[str], centre: float) -> tuple[float, int]:
    """The sum over families of the squared sum of deviations, and the number of families."""
    sums: dict[str, float] = defaultdict(float)
    for value, family in zip(values, families, strict=True):
        sums[family] += value - centre
    return sum(total**2 for total in sums.values()), len(sums)


def success_rate(values: Sequence[float], families: Sequence[str]) -> Estimate:
    """Wilson's interval, at the number of independent tasks that would give the variance seen between families."""
    mean = fmean(values)
    spread, count = _spread(values, families, mean)
    size = min(len(values), mean * (1 - mean) * len(values) ** 2 / spread) if spread > 1e-12 else count
    centre = (mean + Z**2 / (2 * size)) / (1 + Z**2 / size)
    half = Z * sqrt(mean * (1 - mean) / size + Z**2 / (4 * size**2)) / (1 + Z**2 / size)
    return Estimate(mean, min(mean, max(0.0, centre - half)), max(mean, min(1.0, centre + half)))


def paired_difference(differences: Sequence[float], families: Sequence[str], z: float = Z) -> Estimate:
    """Agresti and Min's interval: as if two more families had been seen, a quarter each won, lost, and twice tied.

    Without them, two policies that agree on every task would get an interval of no width.
    """
    mean, size = fmean(differences), len(differences) / len(set(families))
    total = len(differences) + 2 * size
    centre = sum(differences) / total
    spread, _ = _spread(differences, families, centre)
    half = z * sqrt(spread + size**2 * (1 + 2 * centre**2)) / total
    return Estimate(mean, min(mean, max(-1.0, centre - half)), max(mean, min(1.0, centre + half)))


def pass_at_k(samples: int, successes: int, k: int) -> float:
    """The chance that at least one of k samples succeeds."""
    return 1 - comb(samples - successes, k) / comb(samples, k)


def pass_all_k(samples: int, successes: int, k: int) -> float:
    """The chance that all of k samples succeed (pass^k)."""
    return comb(successes, k) / comb(samples, k)
