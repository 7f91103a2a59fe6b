import asyncio
from dataclasses import replace
from math import log
from pathlib import Path
from random import Random
from statistics import fmean, pvariance

import pytest

from tests.doubles import TASK, Notebook, Notes, ScriptedSampler, play, runner_for
from tests.groups import by_token, credited_as, near
from upturn.adjustments.by_duration import ByDuration
from upturn.envs import build_environment
from upturn.envs.contract import check_contract
from upturn.wrappers import slow
from upturn.wrappers.slow import Slow

WRITE = "<write>x</write>"


def test_delays_are_log_normal_and_partly_the_tasks():
    own, rng = Slow(median=3.0, max_seconds=1e9), Random(0)
    logs = [[log(own.seconds(replace(TASK, id=str(n)), rng)) for _ in range(20)] for n in range(1000)]
    every = [value for row in logs for value in row]
    assert (fmean(every), pvariance(every)) == pytest.approx((log(3), 1), abs=0.08)
    assert fmean(map(pvariance, logs)) == pytest.approx(0.5, abs=0.05)


def test_calls_wait_side_by_side_and_then_keep_to_the_environments_limit(tokenizer, monkeypatch):
    everybody, inside, sleep = asyncio.Barrier(8), [], asyncio.sleep

    class Counting(Notebook):
        async def call(self, call):
            inside.append(self)
            await sleep(0.01)
            assert inside.pop() is self and not inside
            return await super().call(call)

    class OneAtATime(Notes):
        calls_at_once = property(lambda _: 1)

        def start(self, task, assets):
            return Counting(task, 0)

    monkeypatch.setattr(slow.asyncio, "sleep", lambda seconds: everybody.wait() if seconds else sleep(0))
    options = {"environment": OneAtATime.read({"wrappers": ["slow"]}), "max_turns": 1, "tool_seconds": 20.0}
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda *_: WRITE), **options)
    assert [e.outcome for e in runner.collect([TASK], step=1, size=8, temperature=1)[0].episodes] == ["success"] * 8


def test_a_timed_environment_reports_seconds_and_keeps_the_contract(tokenizer, tmp_path):
    wrappers = [{"use": "slow", "median": 0.05, "sigma": 0.0}, "timed"]
    assert play(tokenizer, [WRITE], environment=Notes.read({"wrappers": wrappers})).turns[0].signals["seconds"] > 0.04
    environment = build_environment({"name": "tests.own_parts:Words", "wrappers": ["timed"]})
    asyncio.run(check_contract(environment.world(tmp_path), environment.tasks(Path()).tasks[:1]))


def test_an_episode_is_weighed_by_its_time():
    def weighed(seconds):
        credited = credited_as([1, -1])
        timed = [
            replace(e, turns=tuple(replace(turn, signals={"seconds": own}) for turn in e.turns))
            for e, own in zip(credited.episodes, seconds, strict=True)
        ]
        return by_token(*ByDuration()([replace(credited, group=replace(credited.group, episodes=tuple(timed)))]))

    assert weighed([3.0, 1.0]) == near([1.5, -0.5]) and weighed([0.0, 0.0]) == [1, -1]
