"""`UPTURN_TEST_VLLM` names a real `vllm` program, which then takes the contract test as well as the fake."""

import asyncio
import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import psutil
import pytest
import torch

from tests.doubles import TASK, nudge, plain_logprobs, runner_for, turn_of
from tests.fake_vllm import FakeVllm, write_program
from tests.servers import serving
from tests.tiny import SERVABLE
from tests.tiny_vision import SLIDES_TASK, Slides, chatty
from upturn.engines.sampler import Request
from upturn.engines.vllm.installation import install, program
from upturn.engines.vllm.owning import end_own_servers
from upturn.engines.vllm.sampler import VllmSampler
from upturn.errors import Diverged, InputError, Outage, UpturnError
from upturn.processes import alive
from upturn.settings import SamplerSettings
from upturn.training.logprobs import logprobs_by_turn

PROMPT = tuple(range(5, 45))  # Long enough to fill blocks of the prefix cache.


def updated(policy, size=0.05):
    policy.version += 1
    return nudge(policy, size, seed=policy.version)


def draw(sampler, *requests):
    async def everything():
        with sampler.serving():
            return await sampler.gather([sampler.sample(request) for request in requests or [request_of()]])

    return asyncio.run(everything())


def request_of(seed=1, temperature=1.0, tokens=12, stops=()):
    return Request(PROMPT, seed, tokens, temperature, stops)


def gap(policy, sample, temperature=1.0):
    with torch.no_grad(), policy.network.autocast():
        own = plain_logprobs(policy.module, turn_of("t", PROMPT, sample.ids, temperature=temperature))
    return fmean(abs(a - b) for a, b in zip(own.tolist(), sample.logprobs, strict=True))


@pytest.fixture
def remote(model_folder):
    """A fake that is running already, and a maker of samplers for it."""
    fake = FakeVllm(model_folder("llama"))
    fake.answer = fake
    with serving(lambda *request: fake.answer(*request)) as url:

        def sampler(policy, work=None, **options):
            return VllmSampler(policy, SamplerSettings(name="vllm", url=url, **options), 4000, work)

        yield fake, sampler


def test_each_named_set_of_weights_is_served_as_an_adapter_of_its_own(make_policy, remote):
    fake, make = remote
    policy = make_policy()
    policy.roles["planner"] = nudge(make_policy(), 0.2, seed=7).copy_of_weights()
    sampler = make(policy)
    for _ in range(2):
        own, planned, unknown = draw(sampler, *(replace(request_of(), weights=name) for name in ("", "planner", "x")))
        assert own == unknown and gap(policy, own) < 2e-3 < gap(policy, planned) and list(fake.models) == ["base"]
        with policy.wearing("planner"):
            assert gap(policy, planned) < 2e-3
        updated(policy)


def gap_with_images(policy, sampler):
    runner = runner_for(chatty(policy), sampler, environment=Slides(), max_turns=3, max_tokens=400)
    (group,) = runner.collect([SLIDES_TASK], step=1, size=2, temperature=0.8)
    turns = [turn for episode in group.episodes for turn in episode.turns]
    found = logprobs_by_turn(policy, [turns])
    assert len(turns) == 6
    return fmean(abs(a - b) for turn in turns for a, b in zip(turn.logprobs, found[turn.id], strict=True))


def test_images_go_beside_the_ids_and_other_tokens_for_them_are_refused(seeing_policy, vision_folder):
    policy, fake = seeing_policy(), FakeVllm(vision_folder(), image_options={"do_image_splitting": False})
    with serving(fake) as url:
        sampler = VllmSampler(policy, SamplerSettings(name="vllm", url=url), 400)
        assert gap_with_images(policy, sampler) < 1e-4
        fake.image_options = {}
        with pytest.raises(InputError, match="start it with --mm-processor-kwargs"):
            gap_with_images(policy, sampler)


@pytest.mark.gpu
@pytest.mark.parametrize("family", ["idefics3", "qwen2_5_vl"])
def test_the_real_server_sees_as_the_trainer_does(seeing_policy, vision_folder, request, device, family):
    if not (command := os.environ.get("UPTURN_TEST_VLLM")):
        pytest.skip("UPTURN_TEST_VLLM does not name a vllm program")
    if family != "idefics3" and not any(Path(command).parents[1].glob("lib/*/site-packages/torchvision")):
        pytest.skip("vLLM needs torchvision for a Qwen-VL")
    request.addfinalizer(end_own_servers)
    name, half = str(vision_folder(family, **SERVABLE, initializer_range=0.05)), device == "cuda"
    policy = seeing_policy(family, name=name, lora_rank=8, device=device, precision="bf16" if half else "fp32")
    sampler = VllmSampler(policy, SamplerSettings(name="vllm", program=command, gpu_share=0.3), 400)
    for _ in range(2):
        assert gap_with_images(updated(policy), sampler) < (0.03 if half else 2e-3)


@pytest.mark.gpu
@pytest.mark.parametrize("tuning", ["lora", "full"])
@pytest.mark.parametrize("kind", ["fake", "real"])
def test_the_contract(make_policy, tmp_path, request, device, kind, tuning):
    if not (command := write_program(tmp_path) if kind == "fake" else os.environ.get("UPTURN_TEST_VLLM")):
        pytest.skip("UPTURN_TEST_VLLM does not name a vllm program")
    request.addfinalizer(end_own_servers)
    half = device == "cuda" and kind == "real"
    config, tolerance = SERVABLE | {"initializer_range": 0.05}, 0.03 if half else 2e-3
    policy = make_policy(config=config, tuning=tuning, lora_rank=8, device=device, precision="bf16" if half else "fp32")
    sampler = VllmSampler(
        policy, SamplerSettings(name="vllm", program=command, sleep=True, gpu_share=0.3), 128, tmp_path / "work"
    )

    temperatures = (0.0, 0.5, 1.0, 1.5)
    for sample, t in zip(draw(sampler, *(request_of(temperature=t) for t in temperatures)), temperatures, strict=True):
        assert len(sample.ids) == 12 and gap(policy, sample, t) < tolerance
    assert sampler.replicas[0].server.call("/is_sleeping").json()["is_sleeping"]

    stops = tuple(range(0, 380, 3))
    first, other, stopped, longest = draw(
        sampler, request_of(), request_of(seed=2), request_of(tokens=40, stops=stops), request_of(tokens=128 - 40)
    )
    assert first.ids != other.ids and len(longest.ids) == 88
    assert stopped.ids[-1] in stops and not set(stopped.ids[:-1]) & set(stops)

    updated(policy)  # The same prompt again, which the server has cached under the old weights.
    (second,) = draw(sampler)
    assert gap(policy, second) < tolerance < gap(policy, first) / 2
    assert (first.policy_version, second.policy_version) == (0, 1) and first.model != second.model

    call, (old,) = sampler.replicas[0].server.call, tmp_path.glob("work/vllm/upturn-*/weights")
    shutil.copytree(old, stale := tmp_path / "stale")

    def with_stale_weights(route, body=None):
        swaps = {
            "/v1/load_lora_adapter": {"lora_path": str(stale)},
            "/collective_rpc": {"kwargs": {"weights_path": str(stale)}},
        }
        return call(route, body | swaps[route] if route in swaps else body)

    sampler.replicas[0].server.call = with_stale_weights
    updated(policy, 0.02)
    with pytest.raises(UpturnError, match="earlier weights"):
        draw(sampler)
    sampler.replicas[0].server.call = call

    server = psutil.Process(sampler.replicas[0].server.process.pid)
    family = [server, *server.children(recursive=True)]
    if tuning == "lora":
        server.kill()
        server.wait()
        assert gap(policy, draw(sampler, request_of(seed=3))[0]) < tolerance
    end_own_servers()
    assert not any(map(alive, family))


@pytest.mark.parametrize("tuning", ["lora", "full"])
@pytest.mark.parametrize("size", [0.05, 0.0005])
def test_a_sync_that_does_nothing_stops_the_run_however_small_the_update(make_policy, remote, tuning, size):
    fake, sampler_for = remote
    draw(sampler := sampler_for(policy := make_policy(tuning=tuning), max_gap=100.0))
    draw(sampler_for(updated(policy, size)))  # Syncs that work pass, from a new process and from the same.
    draw(sampler)
    assert sampler.replicas[0].probe.gap < 1e-4
    fake.ignores_syncs = True
    updated(policy, size)
    with pytest.raises(UpturnError, match="still answers with the earlier weights"):
        draw(sampler)


def test_the_first_sync_is_checked_too(make_policy, remote):
    fake, sampler_for = remote
    fake.ignores_syncs = True
    with pytest.raises(UpturnError, match="earlier weights"):
        draw(sampler_for(make_policy(), max_gap=100.0))
    with pytest.raises(UpturnError, match=r"sampler\.max_gap"):
        draw(sampler_for(make_policy(tuning="full")))


def test_other_weights_never_share_a_name_and_each_turn_records_its_own(make_policy, remote, tokenizer):
    fake, sampler_for = remote
    names = []
    for policy in (make_policy(), nudge(make_policy(), seed=9), updated(make_policy())):  # Versions 0, 0 and 1.
        runner = runner_for(tokenizer, sampler_for(policy), max_turns=1, max_reply_tokens=5)
        (turn,) = runner.collect([TASK], step=1, size=1, temperature=1.0)[0].episodes[0].turns
        assert turn.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=1e-4)
        assert (turn.model, turn.policy_version) == (fake.sampled[-1][0], policy.version)
        names.append(turn.model)
    assert len(set(names)) == 3 and list(fake.models) == ["base"]


def test_killed_at_turn_three_of_six_no_finished_call_is_repeated(make_policy, remote, tokenizer, tmp_path):
    fake, sampler_for = remote
    asked, deaths = [], [2]

    def answer(path, body, headers):
        if path == "/v1/completions" and body.get("stop_token_ids"):
            if deaths and len(asked) == deaths[0]:
                return 400, {"error": deaths.pop()}, {}
            asked.append(body["seed"])
            body["max_tokens"] = 3
            reply = fake(path, body, headers)
            reply["choices"][0]["token_ids"][-1] = tokenizer.eos_token_id
            return reply
        return fake(path, body, headers)

    def play(work):
        runner = runner_for(tokenizer, sampler_for(make_policy(), work), max_turns=6)
        return runner.collect([TASK], step=1, size=1, temperature=1.0)[0].episodes[0]

    fake.answer = answer
    with pytest.raises(UpturnError):
        play(tmp_path / "work")
    assert len(asked) == 2
    resumed = play(tmp_path / "work")
    assert len(resumed.turns) == len(asked) == len(set(asked)) == 6
    assert resumed == play(tmp_path / "unbroken")


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_server_that_restarts_in_mid_step_gets_the_weights_again(make_policy, remote, tuning):
    fake, sampler_for = remote
    policy, deaths = make_policy(tuning=tuning), [4]

    def answer(path, body, headers):
        if body and body.get("seed") in deaths:
            with fake.lock:
                fake.restart()
            return deaths.clear()
        return fake(path, body, headers)

    fake.answer = answer
    samples = draw(sampler_for(policy), *(request_of(seed) for seed in range(1, 9)))
    assert not deaths and all(gap(policy, sample) < 1e-4 for sample in samples)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_a_restart_between_two_requests_is_noticed(make_policy, remote, tuning):
    fake, sampler_for = remote
    with (sampler := sampler_for(policy := make_policy(tuning=tuning))).serving():
        fake.restart()
        assert gap(policy, asyncio.run(sampler.sample(request_of()))) < 1e-4


def test_a_server_that_keeps_failing_stops_the_run(make_policy, remote):
    fake, sampler_for = remote
    fake.answer = lambda path, body, headers: (500, {}, {}) if body and body.get("seed") else fake(path, body, headers)
    with pytest.raises(Outage, match="status 500"):
        draw(sampler_for(make_policy()), request_of(1), request_of(2))
    assert fake.routes.count("/v1/load_lora_adapter") == 3


def test_servers_that_would_bias_training_are_refused(make_policy, remote):
    fake, sampler_for = remote
    fake.raw_logprobs = True
    with pytest.raises(InputError, match="processed_logprobs"):
        draw(sampler_for(make_policy()))
    fake.max_tokens = 99
    with pytest.raises(InputError, match="takes at most 99"):
        draw(sampler_for(make_policy()))


def test_weights_that_are_not_finite_are_never_sent(make_policy, remote):
    fake, sampler_for = remote
    with pytest.raises(Diverged):
        draw(sampler_for(nudge(make_policy(), float("nan"))))
    assert fake.routes == []


def test_a_server_that_cannot_start_shows_its_log(make_policy, tmp_path):
    (path := tmp_path / "vllm").write_text("#!/bin/sh\necho out of memory; exit 3\n")
    path.chmod(0o755)
    with pytest.raises(UpturnError, match=r"ended as it started.\n  out of memory"):
        draw(VllmSampler(make_policy(), SamplerSettings(name="vllm", program=str(path)), 128))


def test_installing(tmp_path, monkeypatch):
    from zipfile import ZipFile

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    with ZipFile(wheel := tmp_path / "vllm-1-py3-none-any.whl", "w") as archive:
        archive.writestr("vllm.py", "def main(): print('served')")
        texts = {
            "METADATA": "Metadata-Version: 2.1\nName: vllm\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nvllm = vllm:main\n",
            "RECORD": "",
        }
        for name, text in texts.items():
            archive.writestr(f"vllm-1.dist-info/{name}", text)
    with suppress(UpturnError):
        install([str(tmp_path / "missing.whl")])
    with pytest.raises(InputError, match="upturn vllm install"):
        program(SamplerSettings())
    install([str(wheel)])
    assert subprocess.check_output([program(SamplerSettings())], text=True) == "served\n"
