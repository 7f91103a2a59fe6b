"""The figures with four decimals were worked out from the methods' formulas, apart from this code."""

from tests.groups import by_token, group_of, near
from upturn.adjustments.whiten import Whiten
from upturn.credit.centred import Centred
from upturn.credit.leave_one_out import LeaveOneOut
from upturn.credit.successes import Successes
from upturn.credit.token_returns import TokenReturns
from upturn.estimates import z_scores

REWARDS = [1, 0, 0, 0.5]


def test_a_z_score_without_bessels_correction():
    assert z_scores(REWARDS, bessel=False) == near([1.5076, -0.9045, -0.9045, 0.3015])


def test_dr_grpo():
    assert by_token(Centred()(group_of(REWARDS))) == near([0.6250, -0.3750, -0.3750, 0.1250])


def test_rloo():
    assert by_token(LeaveOneOut()(group_of(REWARDS))) == near([0.8333, -0.5000, -0.5000, 0.1667])


def test_reinforce_pp_whitens_over_tokens_and_needs_no_siblings():
    alone = [TokenReturns().assign(group_of([reward], sizes=[[size]])) for reward, size in ((1, 3), (0, 2))]
    assert [value for group in Whiten()(alone) for value in by_token(group)] == near([0.7303] * 3, [-1.0954] * 2)


def test_a_tokens_own_reward_reaches_the_tokens_before_it_across_observations():
    group = group_of([[0, 1]], sizes=[[2, 1]], columns={"token_rewards": [[[-0.1, -0.2], [-0.4]]]})
    assert by_token(TokenReturns()(group)) == near([0.3, 0.4, 0.6])


def test_cloning_takes_successes_alone():
    assert Successes()(group_of([0.5, 0, [0, 2]])).by_episode == {"0": (1,), "2": (1, 1)}
