from math import exp, log

import pytest
import torch

from tests.groups import credited_as
from upturn.credit import credited_episodes
from upturn.training.losses import Tokens
from upturn.training.losses.capped import Capped
from upturn.training.losses.clipped import Clipped
from upturn.training.losses.entropy_band import EntropyBand
from upturn.training.losses.kl import Kl
from upturn.training.tokens import rows_of


def tokens_at(ratios, advantages=None, turns=None, **more):
    now = torch.tensor([log(ratio) for ratio in ratios], dtype=torch.float64, requires_grad=True)
    turns = torch.tensor(turns or [0] * len(ratios))
    given = now.new_tensor(advantages or [1.0] * len(ratios))
    return Tokens(now, torch.zeros_like(now), given, torch.zeros_like(turns), turns, turns, **more)


def slopes(term, tokens):
    return torch.autograd.grad(term(tokens)[0].sum(), tokens.logprobs)[0].tolist()


def test_each_bound_stops_only_the_move_that_it_is_for():
    tokens = tokens_at([1.25, 1.3, 0.5, 0.85, 0.75, 2, 4], [1, 1, 1, -1, -1, -1, -1])
    assert slopes(Clipped(high=0.28, dual=3.0), tokens) == pytest.approx([-1.25, 0, -0.5, 0.85, 0, 2, 0])
    assert Clipped(dual=3.0)(tokens)[0][-1] == 3


def test_a_capped_token_keeps_its_gradient():
    assert slopes(Capped(cap=1.2), tokens_at([0.1, 9], [2, 2])) == pytest.approx([-0.2, -2.4])


@pytest.mark.parametrize(
    ("of", "expected"),
    [("turn", [1, 1, 8]), ("episode", [2, 2, 2]), ("turn_product", [1, 1, 8]), ("token", [4, 0.25, 8])],
)
def test_a_shared_ratio_is_clipped_as_a_whole(of, expected):
    tokens = tokens_at([4, 0.25, 8], turns=[0, 0, 1])
    assert tokens.ratios(of).tolist() == pytest.approx(expected)
    assert slopes(Clipped(ratio=of), tokens) == pytest.approx([-ratio * (ratio < 1.2) for ratio in expected])


def test_a_turns_ratio_can_be_the_product_and_stays_finite():
    assert tokens_at([2, 3]).ratios("turn_product").tolist() == pytest.approx([6, 6])
    assert tokens_at([1e9] * 99).ratios("turn_product").max().item() == pytest.approx(exp(10))


@pytest.mark.parametrize(
    ("estimator", "value", "gradient"),
    [("weighted_k3", True, True), ("k1", True, False), ("k2", False, True), ("k3", True, False), ("k3+", True, True)],
)
def test_which_estimators_have_the_divergences_value_and_which_its_gradient(estimator, value, gradient):
    logits = torch.tensor([0.5, -1.0, 0.2], dtype=torch.float64, requires_grad=True)
    now, start = logits.log_softmax(0), logits.new_tensor([0.2, 0.5, 0.3]).log()
    places = torch.zeros(3, dtype=torch.long)
    tokens = Tokens(now, now.detach(), now * 0, places, places, places, start)
    found, exact = (now.exp().detach() * Kl(estimator=estimator)(tokens)[0]).sum(), (now.exp() * (now - start)).sum()
    assert torch.isclose(found, exact) == value
    assert torch.allclose(*(torch.autograd.grad(x, logits, retain_graph=True)[0] for x in (found, exact))) == gradient


@pytest.mark.parametrize(
    ("reduce", "expected"),
    [
        ("token", [1 / 8] * 3),
        ("episode", [1 / 8, 1 / 8, 1 / 8]),
        ("turn", [1 / 3, 1 / 9, 1 / 12]),
        ("episode_sum", [1 / 20] * 3),
        ("turn_sum", [1 / 30] * 3),
    ],
)
def test_what_a_token_counts_for(reduce, expected):
    episodes = credited_episodes([credited_as([[1, 1], [1]], sizes=[[1, 3], [4]])])
    rows = rows_of(episodes, {"policy": Clipped(reduce=reduce, length=10)})
    assert [row.shares["policy"] for own in rows for row in own] == pytest.approx(expected)


def test_a_term_can_stop_at_a_turn_and_an_episode_with_no_advantage_still_counts():
    group = credited_as([[1, 1, 1], [0, 0, 0]], signals=[[{}, {"attempt": 1}, {}]] * 2)
    (rows,) = rows_of(credited_episodes([group]), {"policy": Clipped(until="attempt", reduce="token")})
    assert [(row.number, row.shares["policy"]) for row in rows] == [(0, 0.25), (1, 0.25)]


def test_the_entropy_band_follows_each_turns_past_and_has_a_gradient():
    band, entropies = EntropyBand(low=0.5, steps=100), torch.tensor([3.0, 0.4, 3.0, 3.0], requires_grad=True)
    band.observe([tokens_at([1, 1], turns=[0, 1], entropies=torch.tensor([1.0, 2.0]))])
    loss, _ = band(tokens_at([1] * 4, turns=[0, 0, 1, 2], entropies=entropies))
    assert (loss / band.phase_weight(1)).tolist() == pytest.approx([1, 0.1, 0, 0])
    assert torch.autograd.grad(loss.sum(), entropies)[0].sign().tolist() == [1, -1, 0, 0]
    assert [band.phase_weight(step) for step in (0, 50, 100, 999)] == pytest.approx([1, 0.8, *[0.8 * exp(-3)] * 2])
