"""CPU time and memory of dealing n seeds of a game, and ten times as many. Each size has a process of its own.

    python -m benchmarks.scaling_game --game frozen_lake --count 1000 --json

The boards are 6 by 6, since there are too few smaller ones to go on giving new tasks.
"""

import argparse
import json
import os
import resource
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.envs import build_environment


def cost(game, count):
    entry = {"use": game, "size": 6} if game == "frozen_lake" else game
    environment = build_environment({"name": "game", "game": entry, "count": count})
    seconds, memory = sum(os.times()[:4]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    with TemporaryDirectory() as assets:
        tasks = len(environment.tasks(Path(assets)).tasks)
    environment.close()  # So that the time of its child process counts.
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - memory
    return {"tasks": tasks, "cpu_seconds": round(sum(os.times()[:4]) - seconds, 2), "added_mb": round(grown / 1024, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--game", default="frozen_lake")
    parser.add_argument("--count", type=int, default=1000, help="seeds for each level")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        small, large = pool.map(cost, [given.game] * 2, [given.count, 10 * given.count])
    ratios = {key: round(large[key] / max(small[key], 0.1), 1) for key in small}
    found = {"small": small, "large": large, "ratios": ratios, "ratio": ratios["cpu_seconds"]}
    print(json.dumps(found, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
