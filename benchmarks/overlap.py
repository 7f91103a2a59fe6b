"""Asynchronous against synchronous training when tools are slow, in one run. Run it on a quiet machine.

Every tool call waits for a log-normal time with sigma 1, half of whose variance is the task's. The median is set so
that a synchronous step, with each episode going at its own pace, has nothing to compute for 70% of its time.

Both modes take the same number of steps from one cold start. Delays change no synchronous result, so to save time only
every `--every`th synchronous step has them; the others, in lockstep, give the rate with no delays. `--folder` keeps
what has been measured, so the command can be stopped and repeated.
"""

import argparse
import json
import sys
import time
from collections import Counter
from contextlib import closing, redirect_stdout
from dataclasses import replace
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1]))

from benchmarks.methods import settings_of, shared_start, validate
from upturn.engines.twin import TwinSampler
from upturn.evaluation.results import compare, success_of
from upturn.loop import Loop
from upturn.project.params import parse_changes
from upturn.recipes import environment_of
from upturn.store.files import read_report, write_report
from upturn.store.tables import read_tasks
from upturn.wrappers.slow import Slow

WAITING = 0.7
NO_LIMIT = 1e6


class Contest:
    def __init__(self, folder, changes, steps, tasks):
        self.folder, self.steps, self.twins = folder, steps, {}
        shared_start(folder, changes)
        self.changes = changes | {"rl.decay_steps": steps, "episode.tool_seconds": NO_LIMIT, "evaluation.tasks": tasks}
        self.tasks = read_tasks(folder / "train.parquet")

    def kept(self, name, measure, *arguments):
        if not (file := self.folder / f"overlap-{'-'.join(map(str, [name, self.steps, *arguments]))}.json").exists():
            write_report(file, measure(*arguments))
        return read_report(file)

    def settings(self, median=0.0, staleness=0):
        plain = settings_of(self.changes | {"rl.staleness": staleness})
        slow = [{"use": "slow", "median": median, "max_seconds": NO_LIMIT}] * bool(median)
        return plain.model_copy(update={"env": plain.env | {"wrappers": [*plain.env["wrappers"], *slow]}})

    def loop(self, settings):
        return Loop(settings, self.tasks, self.folder / "assets", self.folder / "sft")

    def step(self, loop):
        started, groups = time.perf_counter(), loop.collect()
        collected = time.perf_counter()
        taken, ended = loop.update(groups, loop.score(groups)), time.perf_counter()
        figures = {key: taken.metrics.get(key, 0) for key in ("success", "staleness/mean", "staleness/max")}
        figures |= {"seconds": ended - started, "training": ended - collected}
        print(f"step {loop.step}:", *(f"{key} {value:.2f}" for key, value in figures.items()), file=sys.stderr)
        calls = [[g.task.id, [sum(bool(t.observation) for t in e.turns) for e in g.episodes]] for g in taken.groups]
        return figures | {"calls": calls}

    def delayed_step(self, loop, median):
        """Synchronous. It waits whenever neither the sampler nor the trainer computes."""
        plain, sampler = loop.runner, self.twins.get(loop) or self.twins.setdefault(loop, _Watched(loop))
        loop.runner = replace(plain, environment=environment_of(self.settings(median)), sampler=sampler)
        sampler.busy = 0.0
        with closing(loop.runner):
            figures = self.step(loop)
        loop.runner = plain
        return figures | {"busy": sampler.busy + figures["training"]}

    def calibrate(self):
        """A step takes about as long as one with no delays, and the delays of its slowest episode."""
        with closing(self.loop(self.settings())) as loop:
            plain, by_id, rng = self.step(loop), {task.id: task for task in self.tasks}, Random(0)

            def slowest():
                drawn = zip(rng.sample(list(by_id.values()), len(plain["calls"])), plain["calls"], strict=True)
                own = Slow(max_seconds=NO_LIMIT)
                return max(sum(own.seconds(t, rng) for _ in range(n)) for t, (_, counts) in drawn for n in counts)

            tail = fmean(slowest() for _ in range(1000))
            median = (plain["seconds"] / (1 - WAITING) - plain["seconds"]) / tail
            busy = self.delayed_step(loop, median)["busy"]  # Apart, the episodes make smaller batches.
        return {"median": round((busy / (1 - WAITING) - plain["seconds"]) / tail, 2)}

    def synchronous(self, median, every):
        with closing(self.loop(self.settings())) as loop:
            turns = ((number + 1 + every // 2) % every for number in range(self.steps))
            steps = [self.step(loop) if turn else self.delayed_step(loop, median) for turn in turns]
            return {"steps": steps, "outcomes": self.outcomes(loop)}

    def asynchronous(self, median, staleness, steps):
        with closing(self.loop(self.settings(median, staleness))) as loop:
            taken = [self.step(loop) for _ in range(steps)]
            under_way = [ticket.task.id for ticket in loop.ahead.begun]
        return {"steps": taken, "under_way": under_way, "outcomes": self.outcomes(loop) if median else None}

    def outcomes(self, loop):
        with TemporaryDirectory() as scratch:
            loop.save_agent(Path(scratch))
            return validate(self.settings(), self.folder, Path(scratch))

    def slow_share(self, run):
        """Of the episodes that were trained on: those of the slowest quarter of the tasks."""
        slowness = {task.id: Slow().slowness(task) for task in self.tasks}
        edge = sorted(slowness.values())[len(slowness) * 3 // 4]
        counts = Counter(slowness[name] >= edge for step in run["steps"] for name, own in step["calls"] for _ in own)
        return counts[True] / counts.total()


class _Watched(TwinSampler):
    def __init__(self, loop):
        super().__init__(loop.policy, loop.settings.episode.concurrency)
        sample, self.busy = self.inner._sample, 0.0

        def timed():
            started = time.perf_counter()
            sample()
            self.busy += time.perf_counter() - started

        self.inner._sample = timed


def rate(steps):
    """Episodes a minute."""
    return 60 * sum(len(own) for step in steps for _, own in step["calls"]) / sum(step["seconds"] for step in steps)


def measure(folder, given):
    contest = Contest(folder, {"env.name": given.env} | parse_changes(given.changes), given.steps, given.tasks)
    median = given.median or contest.kept("median", contest.calibrate)["median"]
    turns = contest.kept("synchronous", contest.synchronous, median, given.every)
    beside = contest.kept("asynchronous", contest.asynchronous, median, given.staleness, given.steps)
    quick = contest.kept("asynchronous", contest.asynchronous, 0.0, 1, max(2, given.steps // 3))
    delayed = [step for step in turns["steps"] if "busy" in step]
    plain = [step for step in turns["steps"][: len(quick["steps"])] if "busy" not in step]
    return {
        "ratio": rate(beside["steps"]) / rate(delayed),
        "ratio_without_delays": rate(quick["steps"]) / rate(plain) if plain else None,
        "median_delay": median,
        "waiting": 1 - sum(step["busy"] for step in delayed) / sum(step["seconds"] for step in delayed),
        "episodes_per_minute": {"synchronous": rate(delayed), "asynchronous": rate(beside["steps"])},
        "success": {"synchronous": success_of(turns["outcomes"]), "asynchronous": success_of(beside["outcomes"])},
        "asynchronous_minus_synchronous": compare(beside["outcomes"], turns["outcomes"]),
        "staleness": {
            "bound": given.staleness,
            "max": max(step["staleness/max"] for step in beside["steps"]),
            "mean": fmean(step["staleness/mean"] for step in beside["steps"]),
        },
        "slow_share": {"synchronous": contest.slow_share(turns), "asynchronous": contest.slow_share(beside)},
        "tasks_under_way": len(beside["under_way"]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--env", default="sql")
    parser.add_argument("--folder", type=Path)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--every", type=int, default=4)
    parser.add_argument("--staleness", type=int, default=4)
    parser.add_argument("--median", type=float, help="Seconds, in place of the calibration.")
    parser.add_argument("--tasks", type=int, default=400, help="Of validation.")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    if not 1 <= given.every <= given.steps:
        parser.error("--every must be from 1 to --steps")
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = measure(given.folder or Path(scratch), given)
    print(json.dumps(result, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
