import numpy as np
import pytest

from upturn.evaluation.ranking import ranking


def simulated(rng, gains, seeds=3, tasks=120):
    """Tasks differ in difficulty, seeds in their cold start, and every run has luck of its own."""
    difficulty, starts = rng.uniform(-0.25, 0.25, tasks), rng.normal(0, 0.03, seeds)

    def outcomes(chance):
        solved = rng.random(tasks) < chance + difficulty + rng.normal(0, 0.04)
        return {str(n): {"success": float(own), "family": str(n), "tags": []} for n, own in enumerate(solved)}

    start, *rows = ([outcomes(0.4 + gain + own) for own in starts] for gain in (0, *gains))
    return ranking([start] * len(rows), rows)["rows"]


def test_among_equal_rows_a_winner_is_rarely_named():
    rng = np.random.default_rng(0)
    tables = (simulated(rng, [0] * 6) for _ in range(100))
    intervals = ([own for row in rows for own in (row["vs_start"], row["vs_first"]) if own] for rows in tables)
    assert sum(any(own["low"] > 0 or own["high"] < 0 for own in table) for table in intervals) <= 5


def test_a_row_is_set_against_its_own_start_and_an_unstable_one_gets_the_wider_interval():
    def runs(*solved):
        return [{str(n): {"success": float(n < own), "family": str(n)} for n in range(200)} for own in solved]

    low, high = runs(80, 80, 80), runs(120, 120, 120)
    rows = ranking([low, low, high, low], [high, runs(80, 120, 160), high, high])["rows"]
    steady, unstable, other, _ = (row["vs_start"] for row in rows)
    assert (steady["delta"], unstable["delta"], other["delta"]) == pytest.approx((0.2, 0.2, 0))
    assert unstable["low"] < steady["low"] - 0.1


def test_a_large_gain_is_found_and_more_comparisons_widen_its_interval():
    few, many = (simulated(np.random.default_rng(1), [0, 0.3, *[0] * more], seeds=1, tasks=400)[1] for more in (0, 9))
    assert few["vs_first"]["delta"] == many["vs_first"]["delta"]
    assert 0 < many["vs_first"]["low"] < few["vs_first"]["low"] - 0.01
