"""CPU time and memory for an input, and for ten times as much. A growth of 10 is linear.

    python -m benchmarks.scaling search read:rows.csv

An environment's case makes its tasks, and in most the teacher plays 50. A reader's case reads one file. Each run has a
process of its own, which first does the same on a small input, so that imports do not count. Time includes child
processes but not PostgreSQL's server, and is the least of the repeats. Memory is the growth of the resident peak.
`--calls` counts the main thread's function calls instead, which neither noise nor the garbage collector changes.
"""

import argparse
import json
import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.scaling.cases import CASES
from benchmarks.scaling.cost import calls, cost
from tests.envs.sql.company import forget_other_servers


def growth(case, measure, keys, repeats):
    def run(given):
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            return pool.submit(measure, case.work, warm_up, given).result()

    sizes = (case.size, 10 * case.size)
    with TemporaryDirectory() as folder, case.inputs(Path(folder), (case.warm_up, *sizes)) as (warm_up, *inputs):
        rounds = [[run(given) for given in inputs] for _ in range(repeats)]  # In turns, since a machine's speed drifts.
    small, large = (min(runs, key=lambda figures: figures[keys[0]]) for runs in zip(*rounds, strict=True))
    ratios = {key: round(large[key] / max(small[key], 0.01), 1) for key in keys}
    return {"growth": ratios, sizes[0]: small, sizes[1]: large}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=[""], help=f"or their beginnings, of: {', '.join(CASES)}")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--calls", action="store_true", help="count function calls, once")
    given = parser.parse_args()
    if not (names := [name for name in CASES if name.startswith(tuple(given.cases))]):
        parser.error(f"no case begins with {' or '.join(given.cases)}")
    for variable in os.environ.keys() - forget_other_servers(os.environ).keys():
        del os.environ[variable]
    method = (calls, ["calls"], 1) if given.calls else (cost, ["seconds", "megabytes"], given.repeats)
    for name in names:
        print(json.dumps({"case": name, **growth(CASES[name], *method)}), flush=True)


if __name__ == "__main__":
    main()
