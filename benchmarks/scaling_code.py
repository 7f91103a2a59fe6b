"""CPU time and peak memory of making the code environment's tasks, for n and for 10 n. `ratio` is the worst growth."""

import argparse
import json
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.envs import build_environment
from upturn.envs.code.repository.trees import Store, read_folder

Work = Callable[[], object]


def tasks(folder: Path, **options: Any) -> Work:
    return lambda: build_environment({"name": "code", **options}).tasks(folder / "assets")


def table(folder: Path, count: int) -> Work:
    rows = (
        {
            "prompt": f"Add {n}.",
            "code": f"def f(x): return x + {n}",
            "test_list": [f"assert f({x}) == {x + n}" for x in range(3)],
        }
        for n in range(count)
    )
    (path := folder / "problems.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return tasks(folder, source=str(path))


def repository(folder: Path, count: int) -> Work:
    """Reading and storing it. After that, each bug costs a run or two of the user's tests."""
    (root := folder / "repository").mkdir()
    for n in range(count):
        (root / f"module{n}.py").write_text(f"def f(x):\n    return x + {n}\n" * 20)
    return lambda: Store(folder / "assets").save(read_folder(root, 64))


CASES: dict[str, Callable[[Path, int], Work]] = {
    "embedded": lambda folder, count: tasks(folder, count=count),
    "table": table,
    "repository_files": repository,
    "optimisation": lambda folder, count: tasks(folder, mode="optimisation", count=count // 10),
}


def cost(case: str, count: int) -> dict[str, float]:
    with TemporaryDirectory() as folder:
        work = CASES[case](Path(folder), count)
        started = time.process_time()
        work()
        seconds = time.process_time() - started
        tracemalloc.start()
        work()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"seconds": round(seconds, 3), "megabytes": round(peak / 2**20, 2)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=500)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    figures: dict[str, Any] = {}
    for case in CASES:
        cost(case, 20)  # Imports are not the input's cost.
        small, large = cost(case, given.count), cost(case, 10 * given.count)
        figures[case] = {"n": small, "10n": large, "growth": {key: round(large[key] / small[key], 1) for key in small}}
    figures["ratio"] = max(value for case in CASES for value in figures[case]["growth"].values())
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
