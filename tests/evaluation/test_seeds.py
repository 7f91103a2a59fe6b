from random import Random

import pytest

from upturn.errors import InputError
from upturn.evaluation.results import compare
from upturn.evaluation.seeds import compare_across_seeds


def trained(rng, skill, difficulties, luck=0.08):
    level = skill + rng.gauss(0, luck)
    draws = [float(rng.random() < level + shift) for shift in difficulties]
    return {str(n): {"success": draw, "family": str(n), "tags": []} for n, draw in enumerate(draws)}


def test_the_interval_covers_the_luck_of_seeds_where_one_over_tasks_alone_would_not():
    rng, covered, naive = Random(0), 0, 0
    for _ in range(300):
        difficulties = [rng.uniform(-0.2, 0.2) for _ in range(150)]
        after, before = ([trained(rng, skill, difficulties) for _ in range(3)] for skill in (0.55, 0.45))
        found, single = compare_across_seeds(after, before), compare(after[0], before[0])
        covered += found["low"] <= 0.1 <= found["high"]
        naive += single["low"] <= 0.1 <= single["high"]
    assert covered >= 0.94 * 300 and naive < 0.8 * 300


def test_one_run_each_is_the_paired_difference_on_the_shared_tasks():
    after, before = (trained(Random(seed), 0.5, [0] * count) for seed, count in ((1, 40), (2, 30)))
    assert compare(after, before).items() <= compare_across_seeds([after], [before]).items()
    with pytest.raises(InputError, match="no evaluated task in common"):
        compare_across_seeds([after], [{"other": before["0"]}])
