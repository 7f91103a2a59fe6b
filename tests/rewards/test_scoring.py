from dataclasses import replace

import pytest

from tests.doubles import TASK, episode_of, play
from tests.groups import episode_with
from upturn.recipes import build_recipe
from upturn.records import Group, Stop, Verdict
from upturn.rewards import score
from upturn.rewards.shortest_success import ShortestSuccess
from upturn.settings import RlSettings


def score_of(episode, **changes):
    return score([Group(TASK, (episode,))], build_recipe(RlSettings(rewards=changes)).rewards)[episode.id]


def test_the_reward_is_the_weighted_sum_of_its_parts(tokenizer):
    clumsy = play(tokenizer, ["hello", "<write>x</write>", "<finish></finish>"])
    assert score_of(clumsy).parts == {"verdict": 1, "format": 0, "turn_cost": -3}
    assert score_of(clumsy, turn_cost={"weight": 0.1}).reward == pytest.approx(0.7)
    assert score_of(play(tokenizer, ["<write>x</write>"]), turn_cost=None).reward == pytest.approx(1.1)


def test_giving_up_at_once_earns_no_more_than_trying(tokenizer):
    quick, slow = (play(tokenizer, [*["<write>y</write>"] * tries, "<finish></finish>"]) for tries in (0, 3))
    assert score_of(quick).reward == score_of(slow).reward


def test_a_reply_that_was_cut_is_not_well_formed(tokenizer):
    assert score_of(play(tokenizer, ["<write>x</write>"], max_reply_tokens=3)).parts["format"] == 0


def test_a_signal_of_the_verdict_can_be_a_reward():
    episode, near = replace(episode_of("e"), verdict=Verdict(False, {"near": 0.25})), {"use": "signal", "name": "near"}
    assert score_of(episode, near=near).parts["near"] == 0.25
    assert score_of(episode_of("e"), near=near).reward is None
    assert score_of(episode_of("e"), near=near | {"default": 0.0}).parts["near"] == 0


def test_an_outage_is_unscored_and_not_zero():
    assert score_of(episode_of("e", success=None)).reward is None
    broken = replace(episode_of("e", success=None), stop=Stop.INFRASTRUCTURE_ERROR)
    assert score_of(broken, verdict=None, turn_cost=None).reward is None


def test_an_episode_that_is_set_aside_is_not_compared_with_the_others():
    group = Group(TASK, (episode_with("own", 4), episode_with("hinted", 1, aside=True)))
    assert [own.reward for own in score([group], {"short": ShortestSuccess()}).values()] == [1, 1]
