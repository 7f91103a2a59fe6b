"""The figures with four decimals were worked out from the methods' formulas, apart from this code."""

from dataclasses import replace

from tests.groups import by_token, group_of, near
from upturn.adjustments.whiten import Whiten
from upturn.credit.bilevel_gae import BilevelGae
from upturn.credit.hierarchical_gae import HierarchicalGae
from upturn.credit.token_gae import TokenGae
from upturn.credit.turn_gae import TurnGae


def two_turns(rewards):
    return group_of([rewards], sizes=[[2, 2]], columns={"token_values": [[[0.5, 0.6], [0.4, 0.8]]]})


def test_token_gae_skips_the_observation():
    found = TokenGae(trace=0.9)(two_turns([0, 1]))
    assert by_token(found) == near([0.3898, 0.3220, 0.5800, 0.2000])
    assert by_token(found, found.targets["token_values"]) == near([0.8898, 0.9220, 0.9800, 1.0000])
    assert by_token(*Whiten()([found])) == near([0.1061, -0.3208, 1.3038, -1.0890])


def test_bilevel_gae():
    found = BilevelGae()(two_turns([0.2, 1]))
    assert by_token(found) == near([0.6500, 0.5500, 0.6000, 0.2000])
    assert by_token(found, found.targets["token_values"]) == near([1.15, 1.15, 1, 1])
    assert by_token(*Whiten()([found])) == near([0.7348, 0.2449, 0.4899, -1.4697])


def test_a_turn_ends_though_its_reward_is_zero():
    assert by_token(BilevelGae()(two_turns([0, 1]))) == near([0.45, 0.35, 0.6, 0.2])
    assert by_token(BilevelGae()(two_turns([0, 0]))) == near([-0.5, -0.6, -0.4, -0.8])


def test_turn_ppo():
    found = TurnGae()(group_of([[0, 0, 1]], columns={"turn_values": [[0.3, 0.5, 0.6]]}))
    assert by_token(found) == near([0.5963, 0.4504, 0.4000])
    assert by_token(found, found.targets["turn_values"]) == near([0.8963, 0.9504, 1.0000])


def test_hiper_bootstraps_a_segment_from_the_next_subgoals_value():
    """The segments are turns 0 and 1, and turn 2. A switch has a token for each of decision, subgoal and action."""
    values = {"turn_values": [[0.1, 0.2, 0.3]], "segment_values": [[0.4, 9, 0.6]], "decision_values": [[0.3, 0.2, 0.1]]}
    group = group_of([[0, 0.1, 1]], sizes=[[3, 2, 3]], signals=[[{"switch": 1}, {}, {"switch": 1}]], columns=values)
    spans = [{"decision": (0, 1)} | ({"subgoal": (1, 2)} if t != 1 else {}) for t in range(3)]
    turns = tuple(replace(turn, spans=own) for turn, own in zip(group.episodes[0].turns, spans, strict=True))
    found = HierarchicalGae()(replace(group, episodes=(replace(group.episodes[0], turns=turns),)))
    assert by_token(found) == near([0.7 - 0.3, 0.3 + 0.95 * 0.4, 0.7 - 0.1], [0.7 - 0.2, 0.7 - 0.2], [0.9, 0.4, 0.7])
    assert found.targets["segment_values"]["0"][1] is None
