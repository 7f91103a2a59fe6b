from itertools import product
from math import isfinite, log

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import TASK, episode_of
from upturn.credit.softmax import Softmax
from upturn.scores import ScoredGroup


def advantages(rewards, **options):
    group = ScoredGroup(TASK, tuple(episode_of(str(index)) for index in range(len(rewards))), tuple(rewards))
    return [values[0] for values in Softmax(**options).assign(group).by_episode.values()]


def test_a_worked_example():
    assert advantages([log(5), log(2), 0, 0], scale=1) == pytest.approx([11 / 9, -1 / 9, -5 / 9, -5 / 9])


@given(st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=8))
def test_advantages_are_finite_sum_to_zero_and_ignore_order(rewards):
    found = advantages(rewards)
    assert all(map(isfinite, found))
    assert sum(found) == pytest.approx(0, abs=1e-9)
    assert found[::-1] == advantages(rewards[::-1])


def test_one_episode_and_equal_episodes_teach_nothing():
    assert advantages([1.0]) == []
    assert advantages([0.7, 0.7 + 1e-9]) == [0, 0]


def test_an_unsure_policy_comes_to_rest_at_the_true_odds():
    """One of two answers is right, the first 70% of the time, and nothing shows which."""

    def push_towards_first(chance, size=10):
        total = 0
        for right, answers in product((0, 1), product((0, 1), repeat=size)):
            odds = (0.7, 0.3)[right] * chance ** answers.count(0) * (1 - chance) ** answers.count(1)
            found = advantages([float(answer == right) for answer in answers], scale=0.05)
            total += odds * sum(value for answer, value in zip(answers, found, strict=True) if answer == 0)
        return total

    assert push_towards_first(0.65) > 0 > push_towards_first(0.75)
