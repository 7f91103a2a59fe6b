import json

import pytest
import torch

from tests.doubles import turn_of
from upturn.project import memory
from upturn.project.memory import check_memory, shape_of
from upturn.project.scaffold import preset_settings
from upturn.training.logprobs import passes_of, target_states

LARGE = {"hidden_size": 4096, "num_hidden_layers": 36, "num_attention_heads": 32, "num_key_value_heads": 8}
LARGE |= {"intermediate_size": 12288, "vocab_size": 151936}  # 8.2 billion weights.
FULL = {"model.tuning": "full"}


@pytest.mark.parametrize("architecture", ["llama", "qwen3"])
def test_the_counts_are_those_of_a_real_model(make_policy, architecture):
    policy = make_policy(architecture, {"hidden_size": 128, "head_dim": 32, "intermediate_size": 384}, kernels=False)
    shape, trained = shape_of(policy.network.config.to_dict()), sum(own.numel() for own in policy.weights().values())
    assert shape.adapter * 4 == trained
    assert shape.weights == pytest.approx(sum(own.numel() for own in policy.module.parameters()) - trained, rel=0.01)
    kept, weights = {}, {own.untyped_storage().data_ptr() for own in policy.module.parameters()}

    def keep(tensor):
        if (storage := tensor.untyped_storage()).data_ptr() not in weights:
            kept[storage.data_ptr()] = storage.nbytes()
        return tensor

    (batch,) = passes_of(policy, [[turn_of("t", [5] * 200, [6] * 57)]])
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda own: own):
        held = target_states(policy.network, batch)
    assert held.requires_grad and sum(kept.values()) == pytest.approx(256 * shape.layers * shape.kept * 4, rel=0.25)


@pytest.mark.parametrize(
    ("preset", "changes", "gigabytes", "warning"),
    [
        ("gpu", {}, 40, None),
        ("gpu", {"trainer.checkpoint_activations": False}, 40, "set trainer.checkpoint_activations"),
        ("gpu", {"sampler.gpu_share": 0.3}, 40, "vLLM needs"),
        ("gpu", FULL, 80, "set model.tuning to lora"),
        ("gpu8", FULL, 80, "set trainer.strategy to fsdp"),
        ("gpu8", FULL | {"trainer.strategy": "fsdp"}, 80, None),
        ("cpu", {}, None, "main memory"),
        ("cpu", {"workers.pools.update": "big"}, None, None),
    ],
)
def test_a_run_that_cannot_fit_is_warned_of(tmp_path, monkeypatch, caplog, preset, changes, gigabytes, warning):
    (tmp_path / "config.json").write_text(json.dumps(LARGE))
    monkeypatch.setattr(memory, "gpu_bytes", lambda: gigabytes and gigabytes * 10**9)
    monkeypatch.setattr(memory, "_main_memory", lambda: (512 if gigabytes else 16) * 10**9)
    assert check_memory(preset_settings(preset, {"model.name": str(tmp_path), **changes}))["trainer"]
    assert len(caplog.messages) == bool(warning) and (warning or "") in caplog.text


def test_the_smallest_visible_gpu_counts(tmp_path, monkeypatch):
    (program := tmp_path / "nvidia-smi").write_text(
        "#!/bin/sh\necho '0, GPU-a, 1\n1, GPU-b, 3\n2, GPU-c, 2\n3, GPU-d, [N/A]'"
    )
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1,GPU-c,3")
    assert memory.gpu_bytes() == 2 * 2**20


@pytest.mark.parametrize(
    "config", [{}, {"hidden_size": "wide"}, LARGE | {"num_attention_heads": 0}, {"text_config": 3}]
)
def test_an_unusual_configuration_gets_no_estimate(config):
    assert shape_of(config) is None
