"""Every path that differs on a GPU. `make gpu-check` runs these on CUDA, with the contract test of vLLM."""

import json
import os

import pytest
import torch

from tests.doubles import plain_logprobs, relative_error, sample_groups, take_gradient, with_advantages
from tests.fake_vllm import write_program
from tests.project.helpers import make_project, run_stages
from tests.tiny import SERVABLE
from upturn.engines.vllm.owning import end_own_servers
from upturn.settings import RlSettings
from upturn.training.losses.clipped import Clipped
from upturn.training.trainer import Trainer

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.3)])
@pytest.mark.parametrize("tuning", ["lora", "full"])
@pytest.mark.parametrize("architecture", ["qwen3", "gemma3_text", "lfm2"])
def test_sampling_and_gradients_match_fp32_on_the_cpu(make_policy, device, architecture, tuning, precision, tolerance):
    policy = make_policy(architecture, tuning=tuning, device=device, precision=precision)
    exact = make_policy(architecture, tuning=tuning, device="cpu")
    for name, weight in exact.weights().items():
        weight.data = policy.weights()[name].detach().cpu().clone()
    episodes = with_advantages(sample_groups(policy))
    turn = episodes[0].episode.turns[-1]
    assert turn.logprobs == pytest.approx(plain_logprobs(exact.module, turn).tolist(), abs=tolerance)
    for own in (policy, exact):
        Trainer(own, {"policy": Clipped()}, RlSettings()).accumulate(episodes)
    assert relative_error(take_gradient(policy).cpu(), take_gradient(exact)) < tolerance


@pytest.mark.parametrize("sampler", ["local", "vllm"])
def test_every_stage(model_folder, tmp_path, monkeypatch, request, device, sampler):
    changes = {
        "model.device": device,
        "model.precision": "bf16" if device == "cuda" else "fp32",
        "model.lora_rank": 8,
        "sampler.name": sampler,
        "sampler.program": os.environ.get("UPTURN_TEST_VLLM") or write_program(tmp_path),
        "sampler.sleep": True,
        "episode.max_turns": 2,
        "rl.steps_per_round": 1,
        "rl.loss.kl.weight": 0.01,
        "validation.every": 2,
        "validation.tasks": 2,
        "evaluation.tasks": 2,
        "rounds": 2,
    }
    monkeypatch.chdir(project := make_project(tmp_path / "project", model_folder("llama", **SERVABLE), changes))
    monkeypatch.syspath_prepend(project)
    request.addfinalizer(end_own_servers)
    run_stages(2)
    final = project / "data/rounds/2/update"
    step = json.loads((final / "steps/2/report.json").read_text())
    assert step["grad_norm"] > 0 and step["kl"] > 0 and step["sampler_gap"] < (0.15 if device == "cuda" else 1e-3)
    assert ("truncated_share" in step) == (sampler == "vllm")
    assert json.loads((final / "checkpoint.json").read_text())["hardware"]["device"] == device
    assert device == "cpu" or torch.cuda.max_memory_allocated() > 0
