"""CPU time and memory for an input, and for ten times as much. A growth of 10 is linear.

    python -m benchmarks.scaling search read:rows.csv

An environment's case makes its tasks, and in most the teacher plays 50. A reader's case reads one file. Each run has a
process of its own, which first does the same on a small input, so that imports do not count. Time includes child
processes but not PostgreSQL's server, and is the least of the repeats. Memory is the growth of the resident peak.
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling.cases import CASES
from benchmarks.scaling.cost import cost
from tests.envs.sql.company import forget_other_servers


def growth(case, repeats):
    def run(given):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(cost, case.work, warm_up, given).result()

    sizes = (case.size, 10 * case.size)
    with TemporaryDirectory() as folder, case.inputs(Path(folder), (case.warm_up, *sizes)) as (warm_up, *inputs):
        rounds = [[run(given) for given in inputs] for _ in range(repeats)]  # In turns, since a machine's speed drifts.
    small, large = (min(runs, key=lambda figures: figures["seconds"]) for runs in zip(*rounds, strict=True))
    ratios = {key: round(large[key] / max(small[key], 0.01), 1) for key in ("seconds", "megabytes")}
    return {"growth": ratios, sizes[0]: small, sizes[1]: large}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[""], help=f"or their beginnings, of: {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3)
    given = parser.parse_args()
    if not (names := [name for name in CASES if name.startswith(tuple(given.cases))]):
        parser.error(f"no case begins with {' or '.join(given.cases)}")
    for variable in os.environ.keys() - forget_other_servers(os.environ).keys():
        del os.environ[variable]
    for name in names:
        print(json.dumps({"case": name, **growth(CASES[name], given.repeats)}), flush=True)


if __name__ == "__main__":
    main()
