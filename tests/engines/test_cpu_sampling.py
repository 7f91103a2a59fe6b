import pytest
import torch

from tests.doubles import nudge, plain_logprobs, relative_error, sample_groups

pytestmark = pytest.mark.skipif(torch.backends.quantized.engine not in ("x86", "fbgemm"), reason="needs FBGEMM")


def sampled(policy):
    """The turns, and whether any product read 16-bit weights."""
    with torch.profiler.profile() as profile:
        groups = sample_groups(policy, turns=1)
    halved = any("linear_dynamic_fp16" in event.name for event in profile.events())
    return [turn for group in groups for episode in group.episodes for turn in episode.turns], halved


@pytest.mark.parametrize(
    ("stored", "tuning", "expected"),
    [("bfloat16", "lora", True), ("float32", "lora", False), ("bfloat16", "full", False)],
)
def test_weights_are_halved_only_if_they_are_frozen_and_it_loses_nothing(make_policy, stored, tuning, expected):
    policy = make_policy(kernels=False, config={"stored": stored, "attention_bias": True}, tuning=tuning)
    for _ in range(2):  # What is kept from the first time must not hide the change of the trained weights.
        turns, halved = sampled(policy)
        assert halved == expected
        for turn in turns:
            assert turn.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=1e-4)
        nudge(policy)


def test_a_weight_beyond_the_range_of_fp16_is_not_halved(make_policy):
    policy = make_policy(kernels=False, config={"stored": "bfloat16"})
    head = policy.network.model.get_output_embeddings()
    head.weight[0, 0] = 2.0**20
    with policy.network.sampling():
        assert head(torch.eye(head.in_features))[0, 0] == 2.0**20


def test_in_bf16_an_update_too_small_to_change_the_weights_still_changes_the_outputs(make_policy):
    policy = make_policy(kernels=False, precision="bf16")
    layer = policy.network.model.model.layers[0].self_attn.q_proj
    layer.base_layer.weight.fill_(1)
    layer.lora_B["default"].weight.data.fill_(1e-4)
    inputs = torch.tensor([[1.0, -1.0] * (layer.in_features // 2)])  # The frozen weights map this to 0.
    expected = layer.lora_B["default"](layer.lora_A["default"](inputs)) * layer.scaling["default"]
    with policy.network.sampling():
        assert relative_error(layer(inputs).float(), expected.detach()) < 0.1
