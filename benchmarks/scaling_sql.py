"""How the SQL environment grows with its input: n against 10 n tables on a server and in SQLite, and rows of CSV.

    python -m benchmarks.scaling_sql --json

Each case makes tasks, five for each table, and the teacher plays 50. It runs in a process of its own, whose CPU time
and growth in peak memory are counted without the imports. The time includes SQLite's workers, but not the server's.
`ratio` is the largest growth in time or memory, where 10 is linear.
"""

import argparse
import asyncio
import csv
import json
import os
import resource
import sqlite3
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psutil

from tests.envs.promises import taught
from tests.envs.sql.company import WORDS, departments_script, forget_other_servers, serving
from upturn.envs import build_environment
from upturn.tasks import spread

EPISODES = 50


def cost(options):
    async def play(world, tasks):
        return [await taught(world, task) for task in tasks]

    with TemporaryDirectory() as assets, closing(build_environment({"name": "sql", **options})) as environment:
        memory, started, wall = psutil.Process().memory_info().rss, sum(os.times()[:4]), time.monotonic()
        tasks = environment.tasks(Path(assets)).tasks
        played = asyncio.run(play(environment.world(Path(assets)), spread(tasks, EPISODES, "scaling")))
    return {
        "tasks": len(tasks),
        "cpu_seconds": round(sum(os.times()[:4]) - started, 2),
        "wall_seconds": round(time.monotonic() - wall, 2),
        "megabytes": round(max(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - memory, 2**20) / 2**20),
        "teacher": sum(won for _, won in played) / len(played),
        "first_search_suffices": sum(len(attempt.calls) == 2 for attempt, _ in played) / len(played),
        "longest_observation": max(len(seen.text) for attempt, _ in played for _, seen in attempt.history),
    }


def on_server(server, folder, tables):
    url = server.create(f"company{tables}", "SELECT 1")
    with server.connect(f"company{tables}") as connection:
        for statement in departments_script(tables).splitlines():  # One transaction cannot lock so many tables.
            connection.execute(statement)
    return {"source": url, "queries": 5 * tables, "exclude_columns": ["channel"]}


def in_sqlite(server, folder, tables):
    with closing(sqlite3.connect(path := folder / f"company{tables}.sqlite")) as connection:
        connection.executescript(f"BEGIN; {departments_script(tables)} COMMIT;")
    return {"source": str(path), "queries": 5 * tables, "exclude_columns": ["channel"]}


def in_csv(server, folder, rows):
    rng = Random(0)
    with (path := folder / f"orders{rows}.csv").open("w", newline="") as file:
        cells = ([n, rng.choice(WORDS), rng.choice(WORDS), rng.randrange(10**6) / 100] for n in range(rows))
        csv.writer(file).writerows([["id", "vendor", "product", "amount"], *cells])
    return {"source": str(path), "queries": 50}


CASES = {"postgres": (on_server, 200), "sqlite": (in_sqlite, 200), "csv": (in_csv, 10_000)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--json", action="store_true")
    given, figures, ratios = parser.parse_args(), {}, []
    with serving() as server, TemporaryDirectory() as folder:
        variables = forget_other_servers(os.environ) | {"PGPASSWORD": server.password}
        os.environ.clear()
        os.environ.update(variables)
        for name in given.case or CASES:
            make, size = CASES[name]
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                sources = [make(server, Path(folder), n) | {"teacher_tries": 0.0} for n in (size, 10 * size)]
                small, large = pool.map(cost, sources)
            figures[name] = {size: small, 10 * size: large}
            ratios += [large[key] / small[key] for key in ("cpu_seconds", "megabytes")]
    print(json.dumps({"ratio": round(max(ratios), 1), **figures}, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
