from itertools import combinations

import numpy as np
import pytest
from scipy.stats import binomtest

from upturn.evaluation.statistics import paired_difference, pass_all_k, pass_at_k, success_rate

TRIALS = 1500


def simulate(rng, rate, families, phrasings):
    """Two equal policies. Families differ in difficulty, and their phrasings mostly succeed or fail together."""
    chances = np.repeat(rng.beta(rate, 1 - rate, families), phrasings)
    names = np.repeat(np.arange(families), phrasings).astype(str).tolist()
    draws = [np.repeat(rng.random(families), phrasings) for _ in range(2)]
    noisy = [np.where(rng.random(len(draw)) < 0.2, rng.random(len(draw)), draw) for draw in draws]
    return *((draw < chances).astype(float) for draw in noisy), names


@pytest.mark.parametrize(("rate", "families", "phrasings"), [(0.5, 200, 1), (0.9, 200, 1), (0.7, 70, 3), (0.2, 40, 2)])
def test_intervals_cover_and_equal_policies_rarely_differ(rate, families, phrasings):
    rng, covered, differed = np.random.default_rng(0), 0, 0
    for _ in range(TRIALS):
        a, b, names = simulate(rng, rate, families, phrasings)
        _, low, high = success_rate(a.tolist(), names)
        covered += low <= rate <= high
        _, low, high = paired_difference((a - b).tolist(), names)
        differed += not low <= 0 <= high
    assert 0.93 <= covered / TRIALS <= 0.97
    assert 0.025 <= differed / TRIALS <= 0.07


def test_the_interval_of_a_real_difference_covers_it():
    rng, names = np.random.default_rng(0), [str(n) for n in range(200)]
    intervals = [
        paired_difference(rng.choice([1, 0, -1], 200, p=[0.25, 0.7, 0.05]).tolist(), names) for _ in range(TRIALS)
    ]
    assert 0.93 <= np.mean([low <= 0.2 <= high for _, low, high in intervals]) <= 0.97


@pytest.mark.parametrize("successes", [0, 7, 30])
def test_independent_tasks_get_wilsons_interval(successes):
    found = success_rate([1.0] * successes + [0.0] * (30 - successes), [str(n) for n in range(30)])
    assert (found.low, found.high) == pytest.approx(binomtest(successes, 30).proportion_ci(method="wilson"), abs=1e-9)


def test_perfect_agreement_on_few_tasks_is_not_certainty():
    assert paired_difference([0.0] * 5, list("abcde")).high > 0.2
    assert paired_difference([1.0], ["a"]).low < 0


@pytest.mark.parametrize("successes", range(6))
@pytest.mark.parametrize("k", [1, 2, 5])
def test_pass_rates_match_enumeration(successes, k):
    draws = list(combinations([True] * successes + [False] * (5 - successes), k))
    assert pass_at_k(5, successes, k) == pytest.approx(np.mean([any(draw) for draw in draws]))
    assert pass_all_k(5, successes, k) == pytest.approx(np.mean([all(draw) for draw in draws]))
