import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import openai
import pytest
import torch

from tests.doubles import nudge, plain_logprobs
from tests.fake_vllm import FakeVllm
from tests.gateway.hosts import hosted, release_of, scripted
from tests.project.helpers import wait_for
from tests.servers import serving
from upturn.engines import continuous
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.serving.deployment import Release
from upturn.serving.host import Host
from upturn.serving.recorder import Recorder
from upturn.store.served import read_served
from upturn.training.checkpoints import save_checkpoint


def ask(host, text="Hi", **options):
    client = openai.OpenAI(base_url=f"{host.url}/v1", api_key="any", max_retries=0)
    options = {"max_tokens": 12, "temperature": 1, "logprobs": True} | options
    return client.chat.completions.create(model="any", messages=[{"role": "user", "content": text}], **options)


def gaps(policy, turns):
    with torch.no_grad():
        return [(plain_logprobs(policy.module, t) - torch.tensor(t.logprobs)).abs().max().item() for t in turns]


@pytest.mark.parametrize("architecture", ["llama", "lfm2"])
def test_requests_join_a_running_batch_and_stay_exact(model_folder, tmp_path, monkeypatch, architecture):
    monkeypatch.setattr(continuous, "CACHED_TOKENS", 50)
    release = release_of(model_folder(architecture), episode={"max_tokens": 2000, "concurrency": 6})
    with hosted(release, recorder=Recorder(tmp_path)) as host, ThreadPoolExecutor(16) as pool:
        sampler, batches = host._deployments.newest.sampler, []
        generate = sampler._generate
        monkeypatch.setattr(sampler, "_generate", lambda live, name: batches.append(len(live)) or generate(live, name))
        replies = list(pool.map(lambda n: ask(host, f"task {n}.", max_tokens=100, seed=n), range(32)))
    turns = {group.task.question: group.episodes[0].turns[0] for group in read_served(tmp_path)}
    assert [f"chatcmpl-{turns[f'task {n}.'].id}" for n in range(32)] == [reply.id for reply in replies]
    assert 1 < max(batches) <= 6 and max(gaps(sampler.policy, turns.values())) < 1e-4


@pytest.mark.parametrize("sampler", ["local", "vllm"])
def test_a_new_policy_is_taken_up_and_no_request_is_dropped(model_folder, tmp_path, sampler):
    model, replies, ended = model_folder("llama"), [], threading.Event()
    policies = {name: nudge(Policy(release_of(model).settings.model), 0.2, seed) for seed, name in enumerate("ab")}
    for name, policy in policies.items():
        save_checkpoint(tmp_path / name, policy)

    def keep_asking():
        while not ended.is_set():
            replies.append(ask(host))

    with serving(FakeVllm(model)) as url, ThreadPoolExecutor(4) as pool:
        own = {"sampler": {"name": "vllm", "url": url}} if sampler == "vllm" else {}
        with hosted(release_of(model, "a", tmp_path / "a", **own), recorder=Recorder(tmp_path / "served")) as host:
            askers = [pool.submit(keep_asking) for _ in range(4)]
            try:
                wait_for(lambda: len(replies) > 4, 60)
                with pytest.raises(InputError, match="no checkpoint"):
                    host.take_up(release_of(model, "broken", tmp_path / "missing", **own))
                host.take_up(release_of(model, "b", tmp_path / "b", **own))
                wait_for(lambda: sum(reply.model == "b" for reply in replies) > 4, 60)
            finally:
                ended.set()
            assert [asker.result() for asker in askers] == [None] * 4
    turns = [group.episodes[0].turns[0] for group in read_served(tmp_path / "served")]
    assert len(turns) == len(replies) and {turn.model for turn in turns} == {"a", "b"}
    for name, policy in policies.items():  # Each reply is all of the policy that it names.
        assert max(gaps(policy, [turn for turn in turns if turn.model == name])) < 2e-3


def test_a_server_that_gave_up_on_vllm_tries_again(model_folder):
    fake, is_down = FakeVllm(model := model_folder("llama")), threading.Event()
    with (
        serving(lambda *request: None if is_down.is_set() else fake(*request)) as url,
        hosted(release_of(model, sampler={"name": "vllm", "url": url, "seconds": 1.0})) as host,
    ):
        is_down.set()
        with pytest.raises(openai.InternalServerError) as caught:
            ask(host)
        is_down.clear()
        fake.restart()
        assert caught.value.status_code == 503 and ask(host).usage.completion_tokens


def test_the_whole_agent_runs_on_the_source_as_it_is_now(model_folder, shop, tmp_path, caplog):
    env = {"name": "sql", "source": str(shop), "exclude_columns": ["maker.city"]}
    with hosted(release_of(model_folder("llama"), env=env), recorder=Recorder(tmp_path / "served")) as host:
        count = "SELECT COUNT(*) FROM item"
        typist = scripted(
            host, lambda prompt: f"<submit>{count}</submit>" if "maker" in prompt else "<schema></schema>"
        )
        first = host.ask("How many?")
        with closing(sqlite3.connect(shop)) as connection, connection:
            connection.execute("DELETE FROM item WHERE id > 7")
        second = httpx.post(f"{host.url}/v1/agent", json={"question": "How many?"}, timeout=60).json()
        assert (first.answer, first.result.split()[-1]) == (count, "50")
        assert (second["answer"], second["result"].split()[-1], second["stop"]) == (count, "7", "done")
        assert "<query>sql</query>" in second["messages"][0]["content"] and "city" not in str(second)
        assert httpx.post(f"{host.url}/v1/feedback", json={"id": second["id"], "score": -1}).status_code == 200
        shop.write_bytes(b"half a copy")
        assert wait_for(lambda: host.ask("How many?") and "cannot be read" in caplog.text, 60)
        unknown = httpx.post(f"{host.url}/v1/agent", json={"question": "?", "about": "shp"})
        assert unknown.status_code == 400 and "did you mean shop" in unknown.text
    episode = read_served(tmp_path / "served")[1].episodes[0]
    assert [turn.signals.get("feedback") for turn in episode.turns] == [None, -1]
    assert episode.turns[0].prompt_ids == typist.requests[0].prompt and episode.conversation == second["messages"]


@pytest.mark.parametrize("env", ["search", "math", "code", "service", "mcp", "program"])
def test_each_built_in_environment_is_served_with_the_prompt_that_it_trains_with(bench, env):
    settings = bench.settings(
        "grpo", env, **{"episode.max_reply_tokens": 4, "rl.tasks_per_step": 1, "rl.group_size": 2}
    )
    loop = bench.loop(settings)
    with closing(loop.runner.environment):
        (group,) = loop.collect()
    with Host(Release("tiny", settings, None)) as host:
        answer = host.ask(group.task.question)
    assert answer.messages[0] == group.episodes[0].opening[0] and answer.messages[-1]["role"] == "assistant"
