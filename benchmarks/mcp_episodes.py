"""What an MCP episode costs in each kind of isolation: the teacher plays it, and no model is loaded.

    python -m benchmarks.mcp_episodes --episodes 48

The figures are for one episode, from its start to its verdict, with its server.
"""

import argparse
import asyncio
import json
import time
from contextlib import AsyncExitStack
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


def usage():
    """CPU seconds and megabytes of this process and its descendants. Shared pages count once."""
    family = [psutil.Process(), *psutil.Process().children(recursive=True)]
    return sum(sum(each.cpu_times()[:2]) for each in family), sum(each.memory_full_info().pss for each in family) / 1e6


def cost(options, episodes):
    environment = build_environment({"name": "mcp", **options})
    with TemporaryDirectory() as folder:
        tasks, world = environment.tasks(Path(folder)).tasks, environment.world(Path(folder))

        async def episode(task, stack):
            attempt = await stack.enter_async_context(Attempt(world, task))
            await attempt.follow(world.teacher(task, Random(0)))
            return await attempt.succeeded()

        async def play(count):
            async with AsyncExitStack() as stack:
                solved = await asyncio.gather(*(episode(tasks[n % len(tasks)], stack) for n in range(count)))
                return sum(solved), time.monotonic(), *usage()

        asyncio.run(play(1))
        before = time.monotonic(), *usage()
        solved, *after = asyncio.run(play(episodes))
        environment.close()
    wall, cpu, memory = ((late - early) / episodes for early, late in zip(before, after, strict=True))
    return {"solved": solved, "wall_ms": round(1000 * wall), "cpu_ms": round(1000 * cpu), "megabytes": round(memory, 1)}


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
