"""Memory and time at scale, with no model. Each case runs in a process of its own, whose peak memory is reported.

python -m benchmarks.large concurrent    # 1,000 episodes at once, with a scripted sampler
python -m benchmarks.large stored        # the score stage and the report, on 100,000 and 1,000,000 stored turns
"""

import argparse
import asyncio
import json
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, closing
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

AT_ONCE, SIZE, TURNS = 1000, 8, 4


def alone(function, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_measured, function, *arguments).result()


def _measured(function, *arguments):
    started, figures = time.perf_counter(), function(*arguments) or {}
    peak = (
        int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
        if sys.platform == "linux"
        else None
    )
    peak = peak * 1024 if peak else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return figures | {"seconds": round(time.perf_counter() - started, 1), "megabytes": round(peak / 1e6)}


def concurrent(episodes):
    """As an evaluation plays them: four turns each in the SQL environment, written out a shard at a time."""
    from tests.doubles import ScriptedSampler, runner_for
    from tests.tiny import tokenizer_for
    from upturn.envs import build_environment
    from upturn.evaluation.policies import EPISODES_AT_ONCE
    from upturn.store.tables import write_groups

    class Server(ScriptedSampler):
        waiting = most = 0

        async def sample(self, request):
            self.waiting += 1
            self.most = max(self.most, self.waiting)
            while self.most < AT_ONCE:
                await asyncio.sleep(0.5)
            await asyncio.sleep(Random(request.seed).expovariate(2))
            self.waiting -= 1
            self.requests.clear()
            return await super().sample(request)

    tokenizer, replies = (
        tokenizer_for(),
        ["<schema></schema>", *["<query>SELECT 1</query>"] * 2, "<submit>SELECT 1</submit>"],
    )
    sampler = Server(tokenizer, lambda _, turn: replies[turn])
    with TemporaryDirectory() as name, closing(build_environment({"name": "sql"})) as environment:
        tasks = environment.tasks(folder := Path(name)).tasks[: episodes // SIZE]
        runner = replace(runner_for(tokenizer, sampler, environment=environment, concurrency=AT_ONCE), assets=folder)
        size, options = max(EPISODES_AT_ONCE, 8 * AT_ONCE) // SIZE, {"step": 1, "size": SIZE, "temperature": 1.0}
        shards = (runner.collect(tasks[first : first + size], **options) for first in range(0, len(tasks), size))
        write_groups(folder / "played", (group for shard in shards for group in shard))
    return {"episodes": len(tasks) * SIZE, "at_once": sampler.most}


def groups_of(turns, label):
    """Prompts of 300 to 540 tokens, and replies of 30."""
    from upturn.records import Episode, Group, Stop, Task, Turn, Verdict

    rng = Random(0)
    ids, logprobs = tuple(rng.randrange(50_000) for _ in range(10**5)), tuple(-rng.random() for _ in range(10**5))

    def drawn(values, count):
        return values[(first := rng.randrange(len(values) - count)) : first + count]

    for number in range(turns // (SIZE * TURNS)):
        task = Task("sql", "train", f"How many orders has customer {number}?", {}, "SELECT 1", str(number), ("filter",))
        opening, episodes = drawn(ids, 300), []
        for name in (f"{label}/{task.id}/{sample}" for sample in range(SIZE)):
            prompt, own = opening, []
            for place in range(TURNS):
                said = {
                    "role": "assistant",
                    "content": f"<query>SELECT COUNT(*) FROM orders WHERE id = {number}</query>",
                }
                seen, reply = ({"role": "user", "content": "id | name | city\n" * 8},), drawn(ids, 30)
                known = (f"{name}/{place}", own[-1].id if own else None, "agent", 0, prompt, reply, drawn(logprobs, 30))
                own.append(Turn(*known, 1.0, 0, said, seen, {"malformed": 0.0}))
                prompt += reply + drawn(ids, 50)
            asked = ({"role": "user", "content": task.question},)
            episodes.append(Episode(name, asked, tuple(own), Stop.DONE, Verdict(rng.random() < 0.5, {"partial": 0.5})))
        yield Group(task, tuple(episodes))


def fill(project, turns):
    """A finished project whose one step has them all, which is the worst case."""
    from upturn.evaluation.results import results
    from upturn.project import layout
    from upturn.project.scaffold import params_text
    from upturn.store.course import Course
    from upturn.store.files import REPORT, write_report
    from upturn.store.parquet import shard_writer
    from upturn.store.schemas import ADVANTAGES
    from upturn.store.tables import group_shards, write_groups
    from upturn.tasks import TaskSet

    with chdir(project):
        layout.PARAMS.write_text(params_text("cpu", {"rounds": 1, "rl.recipe": "grpo"}))
        write_groups(rollout := layout.round_folder(1, "rollout"), groups_of(turns, "1"))
        write_report(rollout / REPORT, {"phase": 0})
        write_report((step := layout.policy_after(1) / "steps/1") / REPORT, {"step": 1, "success": 0.5})
        with shard_writer(ADVANTAGES.file(step), ADVANTAGES) as add:
            for shard in group_shards(rollout):
                every = ((e.id, turn.id) for group in shard for e in group.episodes for turn in e.turns)
                add({"episode_id": episode, "turn_id": turn, "advantage": 1.0} for episode, turn in every)
        for name in (policies := ("base", "sft", "rl")):
            write_groups(layout.EVALUATION / name, groups_of(3200, name))
        training = {"steps": 1, "policy_step": 1, "stopped": None, "findings": []}
        figures = results({name: groups_of(3200, name) for name in policies})
        write_report(layout.METRICS, {"split": "test", **figures, "training": training})
        write_report(layout.SFT / REPORT, {"steps": [], "demonstrations": 0, "dropped": {}})
        write_report(layout.TASKS / REPORT, TaskSet([]).report())
        Course().write(layout.policy_after(1))
        for stage in layout.STAGES:
            plan = {"settings": {}, "parts": {}, "sources": [], "code": "", "model": {"revision": ""}}
            write_report(layout.PLAN / f"{stage}.json", plan)


def score(project):
    from stages.score import run
    from upturn.project import layout
    from upturn.project.params import load_settings
    from upturn.project.stage import Stage

    with chdir(project):
        run(Stage(load_settings(), "score", 1, layout.round_folder(1, "score"), Path()))


def report(project):
    from upturn.project.params import load_settings
    from upturn.project.reporting import report_page

    with chdir(project):
        return {"page_megabytes": round(len(report_page(load_settings())) / 1e6, 1)}


def statistics(project):
    """As if they were an evaluation's."""
    from upturn.evaluation.results import results
    from upturn.store.tables import each_group

    return {"tasks": results({"rl": each_group(project / "data/rounds/1/rollout")})["rl"]["tasks"]}


def stored(turns):
    with TemporaryDirectory() as name:
        figures = {"turns": turns, "write": alone(fill, project := Path(name), turns)}
        figures |= {work.__name__: alone(work, project) for work in (score, report, statistics)}
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["concurrent", "stored"])
    parser.add_argument("sizes", nargs="*", type=int, help="Episodes, or turns.")
    given = parser.parse_args()
    for size in given.sizes or {"concurrent": [8000, 16_000, 28_000], "stored": [10**5, 10**6]}[given.case]:
        print(json.dumps(alone(concurrent, size) if given.case == "concurrent" else stored(size)), flush=True)


if __name__ == "__main__":
    main()
