"""The expected gradient, summed over every possible group, in a task where the policy chooses when to stop."""

from itertools import product
from math import prod

import pytest
import torch

from tests.doubles import relative_error
from tests.groups import group_of
from upturn.credit import Credit, credited_episodes
from upturn.parts import build_part
from upturn.training.losses.clipped import Clipped
from upturn.training.tokens import for_each_token, of_term, rows_of

# Each turn is one token: go left, go right, or stop. After the third it is over.
EPISODES = ["s", "ls", "rs", *("".join(moves) for moves in product("lr", "lr", "lrs"))]
STATES = sorted({episode[:t] for episode in EPISODES for t in range(len(episode))})
UNBIASED = [
    {"use": "leave_one_out"},
    {"use": "turn_leave_one_out"},
    {"use": "token_returns"},
    {"use": "turn_gae", "discount": 1.0, "trace": 1.0},
    {"use": "token_gae"},
]


def seeded(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


REWARDS, VALUES = seeded(1, len(STATES), 3), seeded(2, len(STATES))  # The critic is arbitrary, and so wrong.


def along(table, episode):
    return torch.stack([table[STATES.index(episode[:t]), "lrs".index(move)] for t, move in enumerate(episode)])


def gradients(spec, reduce, size=2):
    """The estimator's expectation, and the truth."""
    credit, term = build_part(Credit, spec, ""), Clipped(reduce=reduce)
    logits = seeded(0, len(STATES), 3).requires_grad_()
    logprobs = {episode: along(logits.log_softmax(-1), episode) for episode in EPISODES}
    chances = {episode: own.sum().exp() for episode, own in logprobs.items()}
    loss = 0
    for drawn in product(EPISODES, repeat=size):
        values = [[float(VALUES[STATES.index(e[:t])]) for t in range(len(e))] for e in drawn]
        group = group_of(
            [along(REWARDS, episode).tolist() for episode in drawn],
            states=[[f"at {e[:t]}" for t in range(len(e))] for e in drawn],
            columns={"turn_values": values, "token_values": values},
        )
        if rows := rows_of(credited_episodes([credit.assign(group)]), {"policy": term}):
            flat = [row for own in rows for row in own]
            now = torch.stack([logprobs[drawn[int(row.turn.id[0])]][row.number] for row in flat])
            columns = {"logprobs": now, "old_logprobs": now.detach(), **for_each_token(rows, now)}
            tokens, shares = of_term("policy", flat, columns, torch.ones_like(now))
            loss += prod(chances[episode].item() for episode in drawn) * (term(tokens)[0] * shares).sum()
    expected_reward = sum(chances[episode] * along(REWARDS, episode).sum() for episode in EPISODES)
    return [torch.autograd.grad(value, logits, retain_graph=True)[0] for value in (-loss, expected_reward)]


@pytest.mark.parametrize("spec", UNBIASED, ids=lambda spec: spec["use"])
def test_those_that_the_manual_calls_unbiased_give_the_exact_gradient(spec):
    assert relative_error(*gradients(spec, "episode_sum")) < 1e-12


def test_also_when_a_turn_has_several_siblings():
    assert relative_error(*gradients({"use": "turn_leave_one_out"}, "episode_sum", size=3)) < 1e-12


def test_the_groups_own_mean_only_shortens_it():
    found, exact = gradients({"use": "centred"}, "episode_sum")
    assert relative_error(found, exact / 2) < 1e-12


@pytest.mark.parametrize(
    ("name", "reduce"),
    [("group", "episode_sum"), ("same_state", "episode_sum"), ("leave_one_out", "episode"), ("leave_one_out", "token")],
)
def test_dividing_by_a_spread_or_a_length_turns_it(name, reduce):
    found, exact = gradients({"use": name}, reduce)
    assert relative_error(found / found.norm(), exact / exact.norm()) > 0.05
