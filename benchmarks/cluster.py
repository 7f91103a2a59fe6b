"""A run on a real Ray cluster of two nodes, on this machine, with a node killed during the rollout.

    python -m benchmarks.cluster            # the smoke preset; its model must be in the cache

It puts itself into a network namespace that has only loopback, which needs `unshare` and `ip`. Environments, sampler
replicas and scorers are actors on both nodes. The first step's episodes are compared with those of a run without Ray.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from tests.project.helpers import ALONE, environment, started, wait_for
from upturn.cluster.connection import private_variables
from upturn.loop import Loop
from upturn.project import layout
from upturn.project.params import changed_text, parse_changes, parse_settings
from upturn.project.scaffold import create_project
from upturn.records import Stop
from upturn.store.tables import episode_folders, read_groups, read_tasks

TRAP = '''
import asyncio
import os
from itertools import count
from pathlib import Path

from upturn.wrappers import Wrapped, Wrapper

VERDICTS = count()


class Trap(Wrapper):
    """On the second node, every episode but the first hangs at its verdict, for as long as a file says so."""

    def start(self, inner, task):
        return Trapped(inner.start(task))


class Trapped(Wrapped):
    async def verdict(self):
        if "SECOND_NODE" in os.environ and Path("armed").exists() and next(VERDICTS):
            Path("sprung").touch()
            await asyncio.Event().wait()
        return await super().verdict()
'''


@contextmanager
def two_nodes(folder):
    (home := folder / "home").mkdir()
    cache = {"HF_HOME": os.environ.get("HF_HOME") or str(Path.home() / ".cache/huggingface")}
    os.environ.update(cache | private_variables(home) | {"RAY_TMPDIR": str(folder), "HF_HUB_OFFLINE": "1"})
    from ray.cluster_utils import Cluster

    small = {"num_cpus": 1, "object_store_memory": 2**31}
    cluster = Cluster(initialize_head=True, head_node_args={"include_dashboard": False, **small})
    try:
        yield cluster, cluster.add_node(env_vars={"SECOND_NODE": "1"}, **small)
    finally:
        cluster.shutdown()


def episodes_in(project):
    folders = episode_folders(project / layout.ROUNDS)
    return [episode for folder in folders for group in read_groups(folder) for episode in group.episodes]


def first_step_without_ray(project):
    with chdir(project):
        settings = parse_settings(changed_text(layout.PARAMS.read_text(), {"ray.address": None, "sampler.replicas": 1}))
        loop = Loop(settings, read_tasks(layout.tasks_file("train")), layout.ASSETS, layout.SFT)
        return settings, [episode for group in loop.collect() for episode in group.episodes]


def drill(folder, changes, kills, stage):
    (project := folder / "project").mkdir()
    (project / "trap.py").write_text(TRAP)
    sys.path.insert(0, str(project))
    with two_nodes(folder) as (cluster, second):
        own = {"ray.address": cluster.address, "sampler.replicas": 2, "ray.scorers": 2}
        create_project(project, "smoke", own | {"env.wrappers": [{"use": "trap:Trap"}]} | changes)
        if kills:
            (project / "armed").touch()
        began = time.monotonic()
        with started(project, "upturn", "run", stage) as launcher:
            if kills:
                wait_for(lambda: (project / "sprung").exists() or launcher.poll() is not None, 1800)
                raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
                for process in [*raylet.children(recursive=True), raylet]:
                    process.kill()
            assert launcher.wait() == 0
            losses = launcher.output().count("Ray has lost")
        seconds = time.monotonic() - began
        listening = {own.laddr.ip for own in psutil.net_connections() if own.status == psutil.CONN_LISTEN}
    episodes, (settings, expected) = episodes_in(project), first_step_without_ray(project)
    said = {episode.id: ([turn.sampled_ids for turn in episode.turns], episode.verdict) for episode in episodes}
    return {
        "seconds": round(seconds),
        "actors_lost": losses,
        "episodes_expected": settings.rl.steps_per_round * settings.rl.tasks_per_step * settings.rl.group_size,
        "episodes": len(episodes),
        "distinct": len(said),
        "infrastructure_errors": sum(episode.stop is Stop.INFRASTRUCTURE_ERROR for episode in episodes),
        "first_step": len(expected),
        "first_step_as_without_ray": sum(
            said[episode.id] == ([turn.sampled_ids for turn in episode.turns], episode.verdict) for episode in expected
        ),
        "listening_on": sorted(listening),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--no-kill", action="store_true")
    parser.add_argument("--until", default="evaluate", metavar="STAGE")
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    if not os.environ.get("UPTURN_ALONE"):
        command = [*ALONE, sys.executable, "-m", "benchmarks.cluster", *sys.argv[1:]]
        sys.exit(subprocess.call(command, env=environment() | {"UPTURN_ALONE": "1"}))
    with TemporaryDirectory(prefix="ray-") as folder:
        print(json.dumps(drill(Path(folder), parse_changes(given.changes), not given.no_kill, given.until)))


if __name__ == "__main__":
    main()
