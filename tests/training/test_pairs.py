"""The gradient that pair losses get by way of their slopes, against the definitions on plain forward passes."""

from copy import deepcopy
from dataclasses import replace
from itertools import combinations
from types import SimpleNamespace

import pytest
import torch
from torch.nn.functional import logsigmoid

from tests.doubles import nudge, plain_logprobs, relative_error, sample_groups, take_gradient
from upturn.credit import Advantages
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings
from upturn.training.losses.likelihood import Likelihood
from upturn.training.trainer import Trainer
from upturn.training.updates.dpo import Dpo
from upturn.training.updates.regression import Regression

REWARDS = (1.0, 0.0, 0.5, 0.5)


def moved_by(update, policy, groups, reference, rate=1.0):
    """The change of the weights under plain gradient descent."""
    context = SimpleNamespace(policy=policy, reference_weights=reference, seed=lambda *_: 0)
    term = Likelihood(track="preference", reduce="episode_sum")
    trainer = Trainer(policy, {"policy": term}, RlSettings(learning_rate=rate, max_grad_norm=1e9))
    trainer.optimizers[""] = torch.optim.SGD(policy.weights().values(), rate)
    before = flat(policy)
    update.prepare(context)
    update(
        [Advantages.per_episode(ScoredGroup(g.task, g.episodes, REWARDS), REWARDS) for g in groups], trainer, context
    )
    return before - flat(policy)


def flat(policy):
    return torch.cat([weight.detach().flatten() for weight in policy.weights().values()])


def pairs_of(groups):
    ranked = (sorted(zip(REWARDS, group.episodes, strict=True), key=lambda pair: -pair[0]) for group in groups)
    return [(a, b, high - low) for own in ranked for (high, a), (low, b) in combinations(own, 2)]


@pytest.mark.parametrize("discount", [None, 0.7, 1.0])
def test_dpo_and_dmpo(make_policy, discount):
    policy = make_policy(pass_tokens=40)
    reference, groups = deepcopy(policy), sample_groups(policy, turns=3)
    nudge(policy, seed=2)

    def score(episode):
        count = len(episode.turns)
        if discount in (None, 1.0):
            weights = [(count - t) / count if discount else 1 for t in range(count)]
        else:
            weights = [discount**t * (1 - discount ** (count - t)) / (1 - discount**count) for t in range(count)]
        gaps = (plain_logprobs(policy.module, t) - plain_logprobs(reference.module, t).detach() for t in episode.turns)
        return sum(weight * gap.sum() for weight, gap in zip(weights, gaps, strict=True))

    torch.stack([-logsigmoid(0.3 * (score(a) - score(b))) for a, b, lead in pairs_of(groups) if lead]).mean().backward()
    expected = take_gradient(policy)
    assert (
        relative_error(
            moved_by(Dpo(beta=0.3, discount=discount), policy, groups, reference.copy_of_weights()), expected
        )
        < 1e-3
    )


def first_differing(a, b):
    return next(pair for pair in zip(a.turns, b.turns, strict=True) if pair[0].sampled_ids != pair[1].sampled_ids)


def test_dpo_on_single_turns_with_the_likelihood_of_the_better(make_policy):
    policy = make_policy()
    groups, losses, chosen = sample_groups(policy), [], []
    for a, b, lead in pairs_of(groups):
        better, worse = (plain_logprobs(policy.module, turn) for turn in first_differing(a, b))
        if lead:
            losses.append(-logsigmoid(0.1 * ((gap := better.sum() - worse.sum()) - gap.detach())))
            chosen.append(better)
    (torch.stack(losses).mean() - 0.5 * torch.cat(chosen).mean()).backward()
    expected = take_gradient(policy)
    assert (
        relative_error(moved_by(Dpo(of="turn", likelihood=0.5), policy, groups, policy.copy_of_weights()), expected)
        < 1e-3
    )


def test_refuel_over_two_epochs(make_policy):
    policy, twin, old, rate = make_policy(), make_policy(), make_policy(), 0.01
    groups = [
        replace(
            group, episodes=tuple(replace(e, root=f"{group.task.id}{n // 2}") for n, e in enumerate(group.episodes))
        )
        for group in sample_groups(policy)
    ]
    start = flat(twin)
    for _ in range(2):
        errors = []
        for a, b, lead in (pair for pair in pairs_of(groups) if pair[0].tree == pair[1].tree):
            gaps = [
                (plain_logprobs(twin.module, t) - plain_logprobs(old.module, t).detach()).sum()
                for t in first_differing(a, b)
            ]
            errors.append((gaps[0] - gaps[1] - 2.0 * lead) ** 2)
        torch.stack(errors).mean().backward()
        torch.optim.SGD(twin.weights().values(), rate).step()
        twin.module.zero_grad()
    found = moved_by(Regression(eta=2.0, epochs=2, between="trees"), policy, groups, None, rate)
    assert relative_error(found, start - flat(twin)) < 1e-3
