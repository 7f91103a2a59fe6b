"""What a browser episode costs: the teacher plays the embedded shop, and no model is loaded.

    python -m benchmarks.browser_episodes --chromium chromium --view tree

The figures are for one episode, from its start to its end, with all of Chromium's and the driver's share.
"""

import argparse
import asyncio
import json
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from random import Random

import psutil

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt


def summed(measure):
    total = 0.0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += measure(process)
    return total


def cpu_seconds():
    """With those of processes that have ended."""
    return summed(lambda process: sum(process.cpu_times()[:4]))


def megabytes():
    """Shared pages count once."""
    return summed(lambda process: process.memory_full_info().pss / 1e6)


async def play(world, tasks):
    """How many are solved, and the memory while all are open."""
    queue = asyncio.Semaphore(world.environment.calls_at_once)

    async def episode(task):
        async with queue:
            attempt = await stack.enter_async_context(Attempt(world, task))
            await attempt.follow(world.teacher(task, Random(0)))
            return await attempt.succeeded()

    async with AsyncExitStack() as stack:
        solved, held = sum(await asyncio.gather(*map(episode, tasks))), megabytes()
    await asyncio.sleep(1)  # For the renderers to end.
    return solved, held


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=21, help="played side by side")
    parser.add_argument("--chromium")
    parser.add_argument("--view", default="tree", choices=["tree", "screenshot", "both"])
    given = parser.parse_args()
    options = {"name": "browser", "count": given.episodes, "chromium": given.chromium, "view": given.view}
    with closing(build_environment(options)) as environment:
        tasks, world = environment.tasks(Path()).tasks, environment.world(Path())
        asyncio.run(play(world, tasks[:2]))
        idle, before = megabytes(), cpu_seconds()
        solved, held = asyncio.run(play(world, tasks))
        cpu, memory = (cpu_seconds() - before) / len(tasks), (held - idle) / len(tasks)
    print(json.dumps({"solved": solved, "cpu_ms": round(1000 * cpu), "megabytes": round(memory), "idle": round(idle)}))


if __name__ == "__main__":
    main()
