"""How the cost of making an environment's tasks grows with ten times as many."""

import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.envs import build_environment


def cost(case, count):
    """`case(folder, count)` gives the environment's options."""
    with TemporaryDirectory() as folder:
        environment = build_environment(case(Path(folder), count))
        started = time.process_time()
        made = len(environment.tasks(Path(folder)).tasks)
        seconds = time.process_time() - started
        tracemalloc.start()
        environment.tasks(Path(folder))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"tasks": made, "seconds": round(seconds, 3), "megabytes": round(peak / 2**20, 2)}


def growth(cases, count, *, warm_up):
    for case in cases.values():
        cost(case, warm_up)  # Imports are not to count.
    pairs = {name: [cost(case, count), cost(case, 10 * count)] for name, case in cases.items()}
    ratio = max(large[key] / small[key] for small, large in pairs.values() for key in ("seconds", "megabytes"))
    return pairs | {"ratio": round(ratio, 1)}
