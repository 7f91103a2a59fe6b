"""Time and memory of the service environment for n tasks and for ten times as many, each in a fresh process.

    python -m benchmarks.scaling_service --json

With `tables`, the database grows too: it has 55 rows for each task. The teacher plays one task in ten.
`ratio` is the greatest growth of CPU time or memory over the growth of the input.
"""

import argparse
import asyncio
import json
import resource
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt

SCRIPT = """
CREATE TABLE maker (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE item (id INTEGER PRIMARY KEY, title TEXT, size INTEGER, price INT, maker_id INT REFERENCES maker);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {makers} * 10)
INSERT INTO item SELECT i, 'Item' || i, i % 7, i * 37 % 991, i % {makers} + 1 FROM n;
INSERT INTO maker SELECT id, 'Maker' || id, 'City' || id % 23 FROM item WHERE id <= {makers};
"""


def cost(desk, count):
    async def play(world, task):
        async with Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(0)))
            return await attempt.succeeded()

    async def play_all(world, tasks):
        return [await play(world, task) for task in tasks]

    with TemporaryDirectory() as folder:
        options, assets = {"name": "service", "desk": desk, "count": count}, Path(folder) / "assets"
        if desk == "tables":
            options["source"] = f"{folder}/shop.sqlite"
            with closing(sqlite3.connect(options["source"])) as connection:
                connection.executescript(SCRIPT.format(makers=5 * count))
        environment = build_environment(options)
        started, held = time.process_time(), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        tasks = environment.tasks(assets).tasks
        solved = asyncio.run(play_all(environment.world(assets), tasks[::10]))
        environment.close()
    return {
        "tasks": len(tasks),
        "teacher": sum(solved) / len(solved),
        "cpu_seconds": round(time.process_time() - started, 2),
        "megabytes": round((resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - held) / 1024, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=500)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        runs = {
            desk: [pool.submit(cost, desk, arguments.tasks * times).result() for times in (1, 10)]
            for desk in ("orders", "tables")
        }
    growth = [
        large[key] / max(small[key], 0.1) for small, large in runs.values() for key in ("cpu_seconds", "megabytes")
    ]
    print(json.dumps({"ratio": round(max(growth) / 10, 2), **runs}, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
