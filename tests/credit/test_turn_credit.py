"""The figures with four decimals were worked out from the methods' formulas, apart from this code."""

from dataclasses import replace

import pytest

from tests.groups import by_token, group_of, near
from upturn.credit import credited_episodes
from upturn.credit.accumulated import Accumulated
from upturn.credit.blended import Blended
from upturn.credit.constraint_changes import ConstraintChanges
from upturn.credit.discounted import Discounted
from upturn.credit.dual_track import DualTrack
from upturn.credit.redistributed import Redistributed
from upturn.credit.same_state import SameState
from upturn.credit.state_graph import StateGraph
from upturn.credit.turn_and_outcome import TurnAndOutcome
from upturn.credit.turn_leave_one_out import TurnLeaveOneOut
from upturn.credit.windows import Windows
from upturn.estimates import z_scores
from upturn.training.losses.clipped import Clipped
from upturn.training.tokens import rows_of

MAZE = {"rewards": [[0, 10], [0, 0, 0], [0]], "states": ["ab", "abc", "a"]}
HALF = 0.7071  # The z-score of the greater of two values.


def with_parts(group, **parts):
    own = {e.id: {name: values[n] for name, values in parts.items()} for n, e in enumerate(group.episodes)}
    return replace(group, parts=own)


def test_gigpo():
    group = group_of(**MAZE)
    assert by_token(SameState(step_weight=0)(group)) == near([1.2910] * 2, [-0.6455] * 4)
    assert by_token(SameState(step_weight=0, pool="episodes")(group)) == near([1.1547] * 2, [-0.5774] * 4)
    assert by_token(SameState()(group)) == near([2.4457, 1.9981], [-1.2228, -1.3526, -0.6455], [-1.2228])


def test_gigpo_charges_a_failed_turn_and_not_those_before_it():
    group = group_of([[0, 0], [0, 0]], states=["ab", "ab"], signals=[[{}, {"tool_error": 1}], [{}, {}]])
    found = SameState(normalise="mean", pool="episodes", invalid_penalty=0.1)(group)
    assert by_token(found) == near([0, -0.05], [0, 0.05])


def test_gigpo_can_take_observations_that_are_alike_for_one_state():
    said = ["You are in a long, dark hall.", "You are in a long, dark hall!", "Snow."]
    group = group_of([1, 0, 0], opening=[({"role": "user", "content": text},) for text in said])
    exact, fuzzy = (by_token(SameState(similarity=value)(group)) for value in (1.0, 0.95))
    assert [b - a for a, b in zip(exact, fuzzy, strict=True)] == near([HALF, -HALF, 0])


@pytest.mark.parametrize("success_value", [10.0, None])
def test_g2po(success_value):
    found = StateGraph(success_value=success_value)(group_of(**MAZE))
    assert by_token(found) == near([2.3060, 3.4082], [0.3696, -2.7142, -0.6905], [-2.6791])


def test_mt_grpo():
    found = TurnAndOutcome()(group_of([[0.2, 1], [0.2, 0], [0, 1], [0, 0]]))
    assert by_token(found) == near([1.7312, 0.8659], [-0.0006, -0.8659], [0.0006, 0.8659], [-1.7312, -0.8659])


def test_mt_grpo_gives_an_episode_with_no_tool_result_the_z_score_of_its_whole_reward():
    found = TurnAndOutcome()(group_of([[0.2, 1], [0.2, 0], [0.5]]))
    assert found.by_episode["2"] == (z_scores([1.2, 0.2, 0.5], epsilon=1e-4)[2],)


def test_trloo():
    found = TurnLeaveOneOut()(group_of([[0, 0.5, 1], [0.5, 1], [0, 0]]))
    assert by_token(found) == near([0.7500, 1.0000, 1.0000], [0.7500, 0.2500], [-1.5000, -1.2500])


def test_kevin_pools_the_discounted_returns_of_all_turns():
    assert by_token(Discounted(discount=0.4)(group_of([[1, 0, 2], [0.5]]))) == near(z_scores([1.32, 0.8, 2, 0.5]))


def test_igpo():
    group = group_of([[0.2, 0.4, 1], [-0.05, 0]])
    assert by_token(Accumulated(pool="joint")(group)) == near([1.7632, 2.0526, 1.8158], [-1.7632, -0.8158])
    assert by_token(Accumulated(pool="separate")(group)) == near([2.2675, 2.1770, 1.0000], [-2.2675, -1.0000])


def test_mapo_blends_the_return_at_a_turn_with_the_turns_own_reward():
    own = z_scores([1, 0, 0, 2])
    expected = [0.25 * ahead + 0.75 * now for ahead, now in zip([-HALF, -HALF, HALF, HALF], own, strict=True)]
    assert by_token(Blended(return_share=0.25)(group_of([[1, 0], [0, 2]]))) == near(expected)


def test_the_other_gtpo_credits_a_change_and_not_a_level_whatever_a_constraints_scale():
    for scale in (1, 100):
        group = with_parts(group_of([[0, 0], [0, 0]]), kept=[(scale, scale), (0, scale)], other=[(0, 0), (0, 0)])
        assert by_token(ConstraintChanges()(group)) == near([HALF, -HALF], [-HALF, HALF])


def test_userrl_only_shares_an_episodes_advantage_out():
    group = group_of([[0, 1], [0.9, 0]], sizes=[[3, 1], [1, 1]])
    assert by_token(Redistributed()(group)) == near([HALF] * 4, [-HALF] * 2)
    assert by_token(Redistributed(episode="discounted")(group)) == near([-HALF] * 4, [HALF] * 2)
    found = Redistributed(turns="discounted")(group)
    assert by_token(found) == near([HALF * 0.8 / 0.85] * 3, [HALF / 0.85], [-HALF, 0])
    assert by_token(Redistributed(turns="exponential")(group))[:4] == near([HALF * 0.8] * 3, [HALF * 1.6])


def test_no_credit_crosses_a_window():
    ends = [[{}, {"ran": 1}, {"ran": 1}, {}], [{"ran": 1}]]
    group = group_of([[0.5, 1, 5, 7], [2]], signals=ends)
    assert Windows(closed_by="ran", baseline="none", unclosed="skip")(group).by_episode["0"] == (1.5, 1.5, 5, None)
    assert Windows(closed_by="ran")(group).by_episode == {"0": (-0.5, -0.5, 5, 7), "1": (0.5,)}


def test_dual_track():
    phases = [[{"explored": 1}, {"proposed": 1}, {}], [{"proposed": 1}, {"explored": 1}], [{"explored": 1}, {}], [{}]]
    group = group_of([[2.1, 0, 0], [1.1, 0], [0.3, 0], [0]], signals=phases, sizes=[[1, 2, 3], [4, 5], [6, 7], [8]])
    group = with_parts(group, full=[1.1, 1.1, 0.3, 0], schema=[1, 0, 0, 0])
    found = DualTrack(reward="schema", ends_at=["proposed", "explored"])(group)
    assert [row[0] for row in found.by_episode.values()] == near([0.9760, 0.9760, -0.6678, -1.2842])
    early = list(found.tracks["early"].values())
    assert [row[0] for row in early[:3]] == pytest.approx([1.7320, -0.5773, -0.5773], abs=1e-4)
    assert [sum(value is not None for value in row) for row in early] == [2, 1, 1, 0]

    terms = {"full": Clipped(), "schema": Clipped(track="early", weight=0.25)}
    rows = [row for own in rows_of(credited_episodes([found]), terms) for row in own]
    at_ratio_one = -sum(share * sum(row.advantages[name]) for row in rows for name, share in row.shares.items())
    assert at_ratio_one == pytest.approx(-0.0361, abs=1e-4)
