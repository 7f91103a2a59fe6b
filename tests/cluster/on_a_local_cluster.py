"""Tests that start Ray in their own process. test_cluster.py runs them where there is no network but loopback."""

import asyncio
import os
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
import ray
import torch

from tests.clumsy import clumsily, step
from tests.doubles import plain_logprobs, relative_error
from tests.fake_vllm import write_program
from tests.training.test_ranks import gradient, uneven_episodes
from upturn.cluster.actors import Actor, Job, Team
from upturn.cluster.ranks import RayCrew
from upturn.errors import InputError, Outage
from upturn.records import Stop
from upturn.settings import RaySettings, TrainerSettings
from upturn.training.ranks import Ranks

LOCAL = RaySettings(address="local")
ONLY_THE_WORLD = {"ray.address": "local", "ray.sampler": False, "episode.max_reply_tokens": 90}
EVEN = {"rl.rewards.even.use": "tests.own_parts:Even", "episode.max_reply_tokens": 6}
ANGRY = """
import os, time
from tests.own_parts import Choice, Words

class Moody(Choice):
    async def verdict(self):
        return {"a": time.sleep, "b": os._exit}[self.task.reference](0) or await super().verdict()

    async def opening(self):
        import asyncio
        await asyncio.sleep(60 * (self.task.reference == "c"))
        return await super().opening()

class Angry(Words):
    def start(self, task, assets):
        return Moody(task)
"""


@pytest.fixture
def no_shared_disk(monkeypatch):
    monkeypatch.setattr(Actor, "_sees", lambda *_: False)


def test_environments_and_scorers_on_actors_change_no_weight(bench, no_shared_disk):
    """With forks, which replay there."""
    here = clumsily(bench.loop(bench.settings("tree_grpo", **{"episode.max_reply_tokens": 90})))
    with closing(clumsily(bench.loop(bench.settings("tree_grpo", **ONLY_THE_WORLD)))) as there:
        for is_first in (True, False):
            expected, found = step(here), step(there)
            assert (found.groups, found.scores) == (expected.groups, expected.scores) and found.metrics["grad_norm"]
            for team in (there._scoring.actors.team, there.runner.hosts.team) if is_first else ():
                ray.kill(next(iter(team.ready().values())).handle)
        assert not there.runner.hosts.load
        listening = {own.laddr.ip for own in psutil.net_connections() if own.status == psutil.CONN_LISTEN}
        assert {address.removeprefix("::ffff:") for address in listening} <= {"127.0.0.1", "::1"}
    assert all(torch.equal(own, there.policy.weights()[name]) for name, own in here.policy.weights().items())


def test_an_episode_that_hangs_or_kills_its_actor_costs_only_itself(bench, tmp_path, monkeypatch, no_shared_disk):
    (tmp_path / "angry.py").write_text(ANGRY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    changes = {"env.name": "angry:Angry", "episode.tool_seconds": 2.0, "episode.max_error_share": 1.0, "ray.retries": 1}
    (recipe := tmp_path / "own.yaml").write_text("extends: grpo")
    settings = bench.settings(str(recipe), **ONLY_THE_WORLD | EVEN | changes)
    with closing(bench.loop(settings)) as loop:
        tasks = {task.reference: task for task in loop.runner.environment.tasks(tmp_path).tasks}
        (deadly,), (hung,), (fine,) = (
            loop.runner.collect([tasks[word]], step=1, size=1, temperature=1.0)[0].episodes for word in "bca"
        )
        team = loop.runner.hosts.team
        there = team.job.arguments(next(iter(team.ready().values())))[0].rl.recipe
        assert there != str(recipe) and Path(there).read_text() == "extends: grpo"
    assert deadly.stop is hung.stop is Stop.INFRASTRUCTURE_ERROR and fine.verdict
    assert "Ray has lost" in deadly.error and "no answer in 2 s" in hung.error
    del sys.modules["angry"]


@pytest.mark.parametrize("kind", ["local", "vllm"])
def test_replicas_follow_the_weights_and_are_replaced(bench, tmp_path, no_shared_disk, kind):
    changes = {"ray.address": "local", "ray.environments": 0, "ray.scorers": 0, "sampler.name": kind, "rl.staleness": 1}
    changes |= {"sampler.program": write_program(tmp_path)} if kind == "vllm" else {"sampler.replicas": 2}
    with closing(bench.loop(bench.settings("grpo", **EVEN, **changes))) as loop:
        versions, sampler = [], loop.runner.sampler
        for number in range(3):
            versions.append(loop.policy.copy_of_weights())
            groups = step(loop).groups
            for turn in (turn for group in groups for episode in group.episodes for turn in episode.turns):
                with torch.no_grad(), loop.policy.holding(versions[turn.policy_version]):
                    assert turn.logprobs == pytest.approx(plain_logprobs(loop.policy.module, turn).tolist(), abs=1e-3)
            assert [len(group.episodes) for group in groups] == [4] * 3
            if not number:
                ray.kill((sampler.team.ready()[0] if kind == "local" else sampler.replicas[0].server.actor).handle)
        assert turn.policy_version > 0


def test_ranks_on_actors_give_the_gradient_of_one_process(make_policy):
    alone, shared = (make_policy(tuning="full", pass_tokens=48) for _ in range(2))
    shared.ranks = Ranks(shared, TrainerSettings(ranks=2, strategy="fsdp"), lambda *how: RayCrew(LOCAL, *how))
    with shared.ranks:
        for episodes in (every := uneven_episodes(alone), every[:1]):
            assert relative_error(gradient(shared, episodes), gradient(alone, episodes)) < 1e-4


def test_an_actor_that_cannot_start_says_why():
    def refuse():
        raise InputError("there is no bwrap here")

    def started(settings, job):
        with closing(Team(settings, job, 1)) as team:
            asyncio.run(team.available())

    with pytest.raises(InputError, match="no bwrap"):
        started(LOCAL, job := Job("a test", refuse, lambda _: ()))
    with pytest.raises(InputError, match="with 0 GPUs"):
        started(LOCAL, replace(job, gpus=1))
    with pytest.raises(Outage, match=r"with 1 GPU in 1 s \(ray\.seconds\)"):
        started(RaySettings(address="auto", seconds=1.0), replace(job, gpus=1))
    with pytest.raises(Outage, match="again and again"):
        started(RaySettings(address="local", retries=0), Job("a test", os._exit, lambda _: (1,)))
