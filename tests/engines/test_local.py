import asyncio
from collections import Counter

import pytest
import torch

from tests.doubles import TASK, Notes, plain_logprobs, runner_for, sample_groups, turn_of
from tests.tiny import ARCHITECTURES, FLAT
from upturn.engines.local import LocalSampler
from upturn.engines.network import Network
from upturn.engines.sampler import Request
from upturn.errors import UpturnError


def turns_of(groups):
    return [turn for group in groups for episode in group.episodes for turn in episode.turns]


def sample(policy, requests):
    sampler = LocalSampler(policy)

    async def everything():
        with sampler.serving():
            return await sampler.gather([sampler.sample(request) for request in requests])

    return asyncio.run(everything())


@pytest.mark.parametrize("pass_tokens", [3, 1024])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_logprobs_are_those_of_an_ordinary_forward_pass(make_policy, architecture, pass_tokens):
    policy = make_policy(architecture, pass_tokens=pass_tokens)
    assert (policy.network.flat_reason is not None) == (architecture in FLAT)
    for turn in turns_of(sample_groups(policy, turns=3)):
        assert turn.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=1e-4)


def test_a_flat_path_is_logged_with_its_reason(make_policy, caplog):
    make_policy("lfm2")
    assert "conv layers" in caplog.text


def test_the_probe_finds_a_leak_that_the_configuration_hides(model_folder):
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(model_folder("llama"))
    model.model.layers[0].mlp.register_forward_hook(lambda _, __, out: out + 1e-6 * out.cumsum(1))
    assert "differ" in Network(model, torch.float32).flat_reason
    assert model.config._attn_implementation == "sdpa"


def test_every_distinct_prefix_is_computed_once(make_policy):
    policy, computed = make_policy(), []
    sample_groups(policy)  # The kernels are tried at their first use.
    policy.network.model.get_input_embeddings().register_forward_hook(
        lambda _, ids, __: computed.append(ids[0].numel())
    )
    sequences = [turn.prompt_ids + turn.sampled_ids[:-1] for turn in turns_of(sample_groups(policy, turns=3))]
    assert sum(computed) == len({ids[:end] for ids in sequences for end in range(1, len(ids) + 1)})


def test_tokens_follow_the_whole_distribution_whatever_the_models_own_settings(make_policy):
    policy, draws = make_policy(), 4000
    policy.network.model.generation_config.update(do_sample=True, top_k=2, top_p=0.3, temperature=0.1)
    counts = Counter(s.ids[0] for s in sample(policy, [Request((5, 6, 7), seed, 1, 0.7, ()) for seed in range(draws)]))
    expected = (policy.module(input_ids=torch.tensor([[5, 6, 7]])).logits[0, -1].detach() / 0.7).softmax(-1)
    found = torch.tensor([counts[token] / draws for token in range(len(expected))])
    assert ((found - expected).abs() <= 5 * (expected / draws).sqrt() + 1 / draws).all()
    assert len(counts) > 100


def test_temperature_zero_is_greedy_and_can_share_a_batch_with_others(make_policy):
    policy = make_policy()
    greedy, warm = sample(policy, [Request((5, 6, 7), 0, 6, temperature, ()) for temperature in (0.0, 1.5)])
    expected = policy.module.generate(input_ids=torch.tensor([[5, 6, 7]]), max_new_tokens=6, do_sample=False)
    assert greedy.ids == tuple(expected[0, 3:].tolist())
    turn = turn_of("t", (5, 6, 7), warm.ids, temperature=1.5)
    assert warm.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=1e-4)


def test_sampling_leaves_the_weights_exactly_as_they_were(make_policy):
    policy = make_policy()
    before = {name: weight.clone() for name, weight in policy.module.state_dict().items()}
    sample_groups(policy)
    assert all(torch.equal(weight, before[name]) for name, weight in policy.module.state_dict().items())


def test_random_delays_change_nothing_and_siblings_differ(make_policy):
    policy = make_policy()

    def collect(jitter, seed=0):
        options = {"environment": Notes(jitter=jitter), "max_reply_tokens": 30, "max_turns": 3, "seed": seed}
        runner = runner_for(policy.tokenizer, LocalSampler(policy), **options)
        runner.renderer.stop_ids += tuple(range(0, 300, 5))  # So that a random model's replies end.
        return runner.collect([TASK], step=1, size=8, temperature=1.0)

    steady = collect(0.0)
    assert collect(0.02) == collect(0.02) == steady != collect(0.0, seed=1)
    turns = turns_of(steady)
    assert len({turn.seed for turn in turns}) == len(turns) > 16
    assert len({episode.turns[0].sampled_ids for episode in steady[0].episodes}) == 8


def test_a_broken_model_stops_the_run_and_is_not_blamed_on_the_environment(make_policy):
    policy = make_policy()
    next(iter(policy.weights().values())).data.fill_(torch.nan)
    with pytest.raises(UpturnError, match="not finite"):
        runner_for(policy.tokenizer, LocalSampler(policy)).collect([TASK], step=1, size=3, temperature=1.0)
