"""CPU time and peak memory of making math tasks, for n problems and for 10 n.

    python -m benchmarks.scaling_math --problems 1500

Memory is what Python allocates, in a second run. `ratio` is the greatest growth; 10 is linear.
"""

import argparse
import json
import time
import tracemalloc
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.envs import build_environment


def table(folder, count):
    rows = (
        {"question": f"Ann has {n} pens and buys 7. How many?", "answer": f"{n}+7 = <<{n}+7={n + 7}>>\n#### {n + 7}"}
        for n in range(count)
    )
    (path := folder / f"{count}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"source": str(path)}


CASES = {"words": lambda folder, count: {"problems": count}, "table": table}


def cost(case, count):
    with TemporaryDirectory() as folder:
        environment = build_environment({"name": "math", **CASES[case](Path(folder), count)})
        started = time.process_time()
        made = len(environment.tasks(Path(folder)).tasks)
        seconds = time.process_time() - started
        tracemalloc.start()
        environment.tasks(Path(folder))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"tasks": made, "seconds": round(seconds, 2), "megabytes": round(peak / 2**20, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1500, help="n")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    for case in CASES:
        cost(case, 200)  # Imports are not to count.
    pairs = {case: [cost(case, given.problems), cost(case, 10 * given.problems)] for case in CASES}
    ratio = max(large[key] / small[key] for small, large in pairs.values() for key in ("seconds", "megabytes"))
    print(json.dumps(pairs | {"ratio": round(ratio, 1)}, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
