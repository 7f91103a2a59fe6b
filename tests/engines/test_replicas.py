"""Several vLLM servers on one machine. `UPTURN_TEST_VLLM` names a real program in place of the stand-in."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch

from tests.doubles import TASK, plain_logprobs, runner_for
from tests.fake_vllm import FakeVllm, write_program
from tests.project.helpers import wait_for
from tests.servers import serving
from tests.tiny import SERVABLE
from upturn.engines.gpus import replica_gpus
from upturn.engines.vllm.owning import end_own_servers, keeping_servers, servers_for
from upturn.engines.vllm.sampler import VllmSampler
from upturn.engines.vllm.server import Server, Serving
from upturn.errors import InputError
from upturn.processes import alive, find
from upturn.project.scaffold import preset_settings
from upturn.settings import SamplerSettings, TrainerSettings
from upturn.store.files import read_report
from upturn.training.ranks import Ranks
from upturn.training.ranks.torchrun import TorchrunCrew

TASKS = [replace(TASK, question=f"Write {word}.", id="") for word in "abcd"]


def played(policy, sampler, tolerance=2e-3):
    runner = runner_for(policy.tokenizer, sampler, max_turns=1, max_reply_tokens=6, max_tokens=512)
    groups = runner.collect(TASKS, step=1, size=2, temperature=1.0)
    for turn in (turn for group in groups for episode in group.episodes for turn in episode.turns):
        with torch.no_grad():
            assert turn.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=tolerance)
    return groups


def test_a_group_stays_on_one_replica_and_the_groups_are_shared_out(make_policy, model_folder):
    fakes, policy = [FakeVllm(model_folder("llama")) for _ in range(2)], make_policy()
    with ExitStack() as stack:
        servers = [Server(stack.enter_context(serving(fake)), 60) for fake in fakes]
        sampler = VllmSampler(policy, SamplerSettings(name="vllm", replicas=2), 512, None, lambda *_: servers)
        groups = played(policy, sampler)
    prompts = {group.episodes[0].turns[0].prompt_ids for group in groups}
    first, second = ([prompt for _, prompt, _ in fake.sampled if prompt in prompts] for fake in fakes)
    assert len(first) == len(second) == 4 and not set(first) & set(second)


def test_the_others_take_the_work_of_a_replica_that_is_down_until_it_is_back(make_policy, model_folder):
    good, bad, is_down, policy = FakeVllm(model_folder("llama")), FakeVllm(model_folder("llama")), [True], make_policy()

    def failing(path, body, headers):
        return (500, {}, {}) if is_down and body and body.get("stop_token_ids") else bad(path, body, headers)

    with serving(good) as first, serving(failing) as second:
        servers = [Server(first, 60), Server(second, 60)]
        played(
            policy,
            sampler := VllmSampler(policy, SamplerSettings(name="vllm", replicas=2), 512, None, lambda *_: servers),
        )
        assert len(good.sampled) > 8 and not bad.sampled
        is_down.clear()
        played(policy, sampler)
    assert len(bad.sampled) == 4


@pytest.mark.long
def test_two_replicas_outlast_a_stage_and_get_the_weights_of_sharded_ranks(make_policy, tmp_path, monkeypatch, request):
    from tests.training.test_ranks import trainer_for, uneven_episodes

    program = os.environ.get("UPTURN_TEST_VLLM") or write_program(tmp_path)
    settings = SamplerSettings(name="vllm", program=program, replicas=2, gpu_share=0.2)
    policy = make_policy(config=SERVABLE | {"initializer_range": 0.05}, tuning="full")
    policy.ranks = Ranks(policy, TrainerSettings(ranks=2, strategy="fsdp"), TorchrunCrew)
    request.addfinalizer(end_own_servers)
    with keeping_servers() as variables, policy.ranks:
        monkeypatch.setattr(os, "environ", os.environ.copy() | variables)
        played(policy, first := VllmSampler(policy, settings, 512))
        processes = [replica.server.process for replica in first.replicas]
        end_own_servers()  # As when a stage ends.
        assert trainer_for(policy).step(uneven_episodes(policy))["grad_norm"]
        played(policy, second := VllmSampler(policy, settings, 512))
        assert [replica.server.process for replica in second.replicas] == processes and len(set(processes)) == 2
        family = [member for process in processes for member in (process, *process.children(recursive=True))]
    assert not any(map(alive, family))


def test_a_kept_server_dies_with_a_launcher_that_is_killed(tmp_path):
    code = """
import os, sys, pathlib
from upturn.engines.vllm.owning import *
with keeping_servers() as variables:
    KeptServer([], 1, [], folder := pathlib.Path(variables[KEEPER], "0"))._start(["sleep", "600"], dict(os.environ))
    print(folder / RECORD, flush=True)
    input()
"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, text=True) as launcher:
        server = find(read_report(tmp_path / launcher.stdout.readline().strip())["process"])
        assert alive(server)
        launcher.kill()
    wait_for(lambda: not alive(server), 30)


def test_the_params_divide_a_nodes_gpus(monkeypatch, tmp_path, request):
    def divided(gpus, **changes):
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
        return replica_gpus(preset_settings("gpu8", changes))

    eight, wide = "7,6,5,4,3,2,1,0", {"sampler.replicas": 2, "sampler.tensor_parallel": 2}
    assert divided(eight) == [["3"], ["2"], ["1"], ["0"]]
    assert divided(eight, **wide) == [["3", "2"], ["1", "0"]]
    assert divided("0,1,2,3", **wide, **{"sampler.own_gpus": False}) == [["0", "1"], ["2", "3"]]
    with pytest.raises(InputError, match=r"8 GPUs are needed .* but 4 are visible"):
        divided("0,1,2,3")
    with pytest.raises(InputError, match="takes 8 of 4"):
        divided("0,1,2,3", **{"ray.address": "local"})
    with pytest.raises(InputError, match="set both alike"):
        divided(eight, **{"ray.address": "local", "ray.sampler": False})
    request.addfinalizer(end_own_servers)
    settings = SamplerSettings(name="vllm", program=write_program(tmp_path), replicas=2, tensor_parallel=2)
    servers = servers_for(settings, Serving(tmp_path, 8, True, 512, True), divided(eight, **wide))
    assert [own.gpus for own in servers] == [["3", "2"], ["1", "0"]]
    assert "--tensor-parallel-size 2" in " ".join(servers[0].command)
