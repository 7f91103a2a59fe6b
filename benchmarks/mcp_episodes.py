"""What an MCP episode costs in each kind of isolation: the teacher plays it, and no model is loaded.

    python -m benchmarks.mcp_episodes --episodes 48

CPU time is that of the whole machine, since servers are not this process's children. Keep the machine idle.
"""

import argparse
import asyncio
import json
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt

EXAMPLE = Path(__file__).parents[1] / "examples" / "mcp"
PANTRY = {"source": str(EXAMPLE / "tasks.jsonl"), "files": str(EXAMPLE / "files")}
KINDS = {
    "factory": {"count": 100},
    "stdio_forked": PANTRY | {"servers": str(EXAMPLE / "stdio.json")},
    "stdio_fresh": PANTRY | {"servers": str(EXAMPLE / "stdio.json"), "fork": False},
    "http_forked": PANTRY | {"servers": str(EXAMPLE / "http.json")},
}


def busy_seconds():
    times = psutil.cpu_times()
    return times.user + times.system


def cost(options, episodes):
    environment = build_environment({"name": "mcp", **options})
    with TemporaryDirectory() as folder:
        tasks, world = environment.tasks(Path(folder)).tasks, environment.world(Path(folder))

        async def episode(task):
            async with Attempt(world, task) as attempt:
                await attempt.follow(world.teacher(task, Random(0)))
                return await attempt.succeeded()

        async def play(count):
            return await asyncio.gather(*(episode(tasks[number % len(tasks)]) for number in range(count)))

        asyncio.run(play(1))
        started, busy = time.monotonic(), busy_seconds()
        solved = sum(asyncio.run(play(episodes)))
        spent = {"wall_ms": time.monotonic() - started, "cpu_ms": busy_seconds() - busy}
        environment.close()
    return {"solved": solved} | {key: round(1000 * seconds / episodes) for key, seconds in spent.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=48, help="played side by side")
    parser.add_argument("--kind", action="append", choices=KINDS)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    figures = {kind: cost(KINDS[kind], given.episodes) for kind in given.kind or KINDS}
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
