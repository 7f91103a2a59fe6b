import asyncio
from collections import Counter
from dataclasses import replace

import pytest

from tests.doubles import TASK, Notebook, Notes, ScriptedSampler, runner_for
from upturn.engines.local import LocalSampler
from upturn.engines.twin import TwinSampler

FINISH = "<finish></finish>"


class Watch:
    def __init__(self):
        self.now, self.most, self.together = Counter(), Counter(), set()

    def move(self, before, after):
        self.now[before] -= 1
        self.now[after] += 1
        self.now["open"] += (before is None) - (after is None)
        self.most |= self.now
        self.together.add(frozenset(name for name in ("starting", "running", "grading") if self.now[name]))


def watched(watch, seconds):
    class Staged(Notebook):
        async def phase(self, name, before, after):
            watch.move(before, name)
            await asyncio.sleep(seconds.get(name, 0.002))
            watch.move(name, after)
            self.place = after

        async def opening(self):
            await self.phase("starting", None, "warm")
            return await super().opening()

        async def call(self, call):
            await self.phase("running", "warm", "ended")
            return await super().call(call)

        async def verdict(self):
            await self.phase("grading", self.place, "graded")
            return await super().verdict()

        async def close(self):
            watch.move(self.place, None)

    class Stages(Notes):
        def start(self, task, assets):
            return Staged(task, 0)

    return Stages()


def tasks_of(count):
    return [replace(TASK, question=f"Write {number}.", id="") for number in range(count)]


@pytest.mark.parametrize("slowest", ["starting", "running", "grading"])
def test_starting_running_and_grading_overlap_within_their_limits(tokenizer, slowest):
    watch, limits = Watch(), {"max_starting": 3, "concurrency": 4, "warm": 5, "max_grading": 2}
    sampler, environment = ScriptedSampler(tokenizer, lambda *_: FINISH), watched(watch, {slowest: 0.05})
    groups = runner_for(tokenizer, sampler, environment=environment, **limits).collect(
        tasks := tasks_of(12), step=1, size=3, temperature=1
    )
    assert [group.task for group in groups] == tasks and all(len(group.episodes) == 3 for group in groups)
    most = {"starting": 3, "running": 4, "grading": 2}
    assert all(watch.most[name] <= most[name] for name in most) and watch.most[slowest] == most[slowest]
    assert watch.most["open"] <= 4 + 5 + 2 * 2 and watch.now["open"] == 0 and max(map(len, watch.together)) > 1
    assert slowest != "running" or watch.most["warm"] >= 5


def test_a_thousand_episodes_are_open_at_once_and_no_more(tokenizer):
    watch, everybody = Watch(), asyncio.Event()

    class Waiting(ScriptedSampler):
        async def sample(self, request):
            if watch.now["warm"] == 1000:
                everybody.set()
            await everybody.wait()
            return await super().sample(request)

    options = {"environment": watched(watch, {}), "concurrency": 1000}
    runner = runner_for(tokenizer, Waiting(tokenizer, lambda *_: FINISH), **options)
    groups = runner.collect(tasks_of(300), step=1, size=4, temperature=1)
    assert len({e.id for group in groups for e in group.episodes}) == 1200 and watch.most["warm"] == 1000


def test_out_of_lockstep_and_under_limits_the_episodes_are_the_same(make_policy, tokenizer):
    policy, limits = make_policy(), {"environment": Notes(jitter=0.01), "max_reply_tokens": 6, "concurrency": 6}

    def played(sampler, **more):
        groups = runner_for(tokenizer, sampler, **limits, **more).collect(tasks_of(5), step=1, size=3, temperature=1)
        return [(e.id, [turn.sampled_ids for turn in e.turns]) for group in groups for e in group.episodes]

    narrow = {"max_starting": 1, "max_grading": 1, "warm": 2}
    assert (
        played(LocalSampler(policy))
        == played(LocalSampler(policy), **narrow)
        == played(TwinSampler(policy, 4), **narrow)
    )
