from dataclasses import replace
from random import Random

import pytest
import torch

from tests.doubles import (
    episode_of,
    nudge,
    plain_logprobs,
    relative_error,
    sample_groups,
    take_gradient,
    turn_of,
    with_advantages,
)
from tests.tiny import ARCHITECTURES
from upturn.credit import Credited
from upturn.engines import attention
from upturn.settings import RlSettings
from upturn.training import logprobs, packing
from upturn.training.losses.clipped import Clipped
from upturn.training.trainer import Trainer


def trainer_for(policy, reduce="episode", **settings):
    return Trainer(policy, {"policy": Clipped(reduce=reduce)}, RlSettings(**settings))


def gradient(policy, episodes, reduce="episode"):
    trainer_for(policy, reduce).accumulate(episodes)
    return take_gradient(policy)


def plain_gradient(policy, episodes):
    """GRPO's loss as the paper writes it, one turn at a time, with no packing."""
    for entry in episodes:
        for turn, advantage in zip(entry.episode.turns, entry.advantages, strict=True):
            ratio = (plain_logprobs(policy.module, turn) - torch.tensor(turn.logprobs)).exp()
            objective = torch.minimum(ratio * advantage, ratio.clamp(0.8, 1.2) * advantage)
            (-objective.sum() / entry.episode.sampled_tokens / len(episodes)).backward()
    return take_gradient(policy)


@pytest.mark.parametrize("tuning", ["lora", "full"])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_packed_gradients_equal_plain_ones(make_policy, architecture, tuning):
    policy = make_policy(architecture, tuning=tuning)
    episodes = with_advantages(sample_groups(policy, turns=3))
    assert relative_error(gradient(policy, episodes), plain_gradient(policy, episodes)) < 1e-4


@pytest.mark.parametrize("tree", [True, False])
@pytest.mark.parametrize("budget", [1, 30, 70, 10_000])
def test_the_gradient_does_not_depend_on_cuts_or_order_even_when_shared_tokens_clip(
    make_policy, budget, tree, monkeypatch
):
    policy = make_policy(pass_tokens=budget)
    episodes = with_advantages(sample_groups(policy))  # Pairs share a first turn, with advantages of opposite signs.
    nudge(policy, seed=2)
    expected = plain_gradient(policy, episodes)
    Random(budget).shuffle(episodes)
    policy.network.flat_reason = None if tree else "asked for"
    monkeypatch.setattr(attention, "MAX_KEPT_COPIES", 0)
    monkeypatch.setattr(logprobs, "LOGITS_PER_CHUNK", 5 * policy.network.config.vocab_size)
    assert trainer_for(policy).accumulate(episodes)["clip_share"] > 0.1
    assert relative_error(take_gradient(policy), expected) < 1e-4


def test_a_rewritten_context_trains_each_token_once_where_it_was_sampled(make_policy):
    policy = make_policy()
    first = turn_of("0", [5, 6, 7], [20, 21, 22, 23])
    turns = [first, turn_of("1", [5, 6, 7, 22, 23, 30], [24, 25]), turn_of("2", [9, 9], [26])]
    turns = [replace(turn, logprobs=tuple(plain_logprobs(policy.module, turn).tolist())) for turn in turns]
    episodes = [Credited(episode_of("e", turns), (1.0, -2.0, 0.5))]
    metrics = trainer_for(policy).accumulate(episodes)
    assert (metrics["tokens/trained"], metrics["sampler_gap"]) == (7, pytest.approx(0, abs=1e-5))
    assert relative_error(take_gradient(policy), plain_gradient(policy, episodes)) < 1e-4


@pytest.mark.parametrize("temperature", [0.5, 1.0, 1.5])
def test_the_ratio_is_one_before_any_update_even_for_a_model_with_dropout(make_policy, temperature):
    policy = make_policy(config={"attention_dropout": 0.5})
    metrics = trainer_for(policy).accumulate(with_advantages(sample_groups(policy, temperature=temperature)))
    assert metrics["sampler_gap"] < 1e-5
    assert metrics["clip_share"] == 0


def test_padding_changes_nothing_and_end_tokens_are_trained(make_policy, monkeypatch):
    policy = make_policy()
    policy.network.flat_reason = "asked for"
    end = policy.tokenizer.eos_token_id
    assert end == policy.tokenizer.pad_token_id
    turns = [turn_of("a", [5, 6], [end], [-7.0]), turn_of("b", [5, 6, 7, 8], [9, 10, end], [-7.0] * 3)]
    episodes = [Credited(episode_of(turn.id, [turn]), (-1.0,)) for turn in turns]
    before = gradient(policy, episodes)
    monkeypatch.setattr(packing, "PAD", end)
    assert torch.equal(gradient(policy, episodes), before)
    assert packing.pack([[turn] for turn in turns], 99, tree=False)[0].targets.tolist().count(end) == 2


@pytest.mark.parametrize("reduce", ["episode", "token"])
def test_an_episode_counts_the_same_however_it_is_split_into_turns(make_policy, reduce):
    policy = make_policy()
    episodes = with_advantages(sample_groups(policy, turns=1))
    longest = max(episodes, key=lambda entry: entry.episode.sampled_tokens)
    (turn,) = longest.episode.turns
    halves = [
        turn_of("a", turn.prompt_ids, turn.sampled_ids[:1], turn.logprobs[:1]),
        turn_of("b", turn.prompt_ids + turn.sampled_ids[:1], turn.sampled_ids[1:], turn.logprobs[1:]),
    ]
    split = [Credited(episode_of("e", halves), e.advantages * 2) if e is longest else e for e in episodes]
    assert relative_error(gradient(policy, split, reduce), gradient(policy, episodes, reduce)) < 1e-5


def test_episodes_without_advantage_are_skipped_but_still_count_in_the_mean(make_policy):
    policy = make_policy()
    episodes = with_advantages(sample_groups(policy), values=(1.0, 0.0, 0.0, -1.0))
    metrics = trainer_for(policy).accumulate(episodes)
    assert metrics["tokens/no_advantage"] == sum(e.episode.sampled_tokens for e in episodes if not e.advantages[0])
    assert relative_error(take_gradient(policy), plain_gradient(policy, episodes)) < 1e-4


def test_a_step_with_no_signal_leaves_the_weights_alone(make_policy):
    policy = make_policy()
    trainer, groups = trainer_for(policy), sample_groups(policy)
    trainer.step(with_advantages(groups))
    before = policy.copy_of_weights()
    trainer.step(with_advantages(groups, values=(0.0,)))
    assert policy.version == 2
    assert all(torch.equal(weight, before[name]) for name, weight in policy.weights().items())


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_bf16_is_close_to_fp32(make_policy, tuning):
    policy = make_policy(precision="bf16", tuning=tuning)
    assert policy.network.flat_reason is None
    assert {weight.dtype for weight in policy.weights().values()} == {torch.float32}
    episodes = with_advantages(sample_groups(policy))
    assert trainer_for(policy).accumulate(episodes)["sampler_gap"] < 0.05
    assert relative_error(take_gradient(policy), gradient(make_policy(tuning=tuning), episodes)) < 0.3


def test_the_learning_rate_warms_up_and_decays_over_its_own_lengths(make_policy):
    trainer = trainer_for(make_policy(), learning_rate=1.0, warmup_steps=1, decay_steps=10)
    assert [trainer.learning_rate(step) for step in (0, 1, 5, 10, 99)] == pytest.approx([0.5, 0.91, 0.55, 0.1, 0.1])


def test_truncated_importance_weights_correct_for_a_sampler_that_disagrees(make_policy):
    policy = make_policy(kernels=False)  # So far from its start, another order of rounding shows in the gradient.
    episodes = with_advantages(sample_groups(policy))
    nudge(policy, size=0.15, seed=2)
    weights = []
    for entry in episodes:
        for turn, advantage in zip(entry.episode.turns, entry.advantages, strict=True):
            own = plain_logprobs(policy.module, turn)
            weights.append((own.detach() - torch.tensor(turn.logprobs)).exp().clamp(max=2))
            (-(weights[-1] * own).sum() * advantage / entry.episode.sampled_tokens / len(episodes)).backward()
    expected = take_gradient(policy)
    metrics = Trainer(policy, {"policy": Clipped()}, RlSettings(), importance_cap=2.0).accumulate(episodes)
    assert relative_error(take_gradient(policy), expected) < 1e-4
    assert metrics["truncated_share"] == pytest.approx(float((torch.cat(weights) == 2).float().mean()))
    assert metrics["truncated_share"] > 0.02 and metrics["sampler_gap"] > 0.1 and metrics["clip_share"] == 0
