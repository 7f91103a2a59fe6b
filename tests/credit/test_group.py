from math import inf, isfinite, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import TASK, episode_of, turn_of
from upturn.credit.group import GroupRelative
from upturn.records import Group
from upturn.rewards import Reward, score
from upturn.scores import ScoredGroup


class Listed(Reward):
    values: list

    def __call__(self, task, episode):
        return self.values[int(episode.id)]


def advantages(rewards):
    group = Group(TASK, tuple(episode_of(str(index)) for index in range(len(rewards))))
    scores = score([group], {"listed": Listed(values=rewards)})
    return [values[0] for values in GroupRelative().assign(ScoredGroup.of(group, scores)).by_episode.values()]


def test_a_worked_example():
    assert advantages([1, 0, 0, 0.5]) == pytest.approx([1.3056, -0.7833, -0.7833, 0.2611], abs=1e-4)


@given(st.lists(st.one_of(st.floats(-9, 9), st.sampled_from([None, nan, inf, -inf])), max_size=8))
def test_missing_rewards_change_nothing_and_order_does_not_matter(rewards):
    found = advantages(rewards)
    assert found == advantages([reward for reward in rewards if reward is not None and isfinite(reward)])
    assert found[::-1] == advantages(rewards[::-1])
    assert all(map(isfinite, found))


def test_a_group_of_one_is_not_trained_on():
    assert advantages([1.0]) == advantages([1.0, None]) == []


def test_rounding_noise_is_no_advantage():
    assert advantages([0.7, 0.7 + 1e-9, 0.7 - 1e-9]) == [0, 0, 0]


def test_an_episode_counts_once_however_many_turns_it_has():
    long = episode_of("long", [turn_of(str(number), [1], [2]) for number in range(5)])
    found = GroupRelative()(ScoredGroup(TASK, (long, episode_of("a"), episode_of("b")), (1.0, 0.0, 0.0)))
    assert found.by_episode["long"] == (advantages([1.0, 0.0, 0.0])[0],) * 5
