"""CPU time and peak memory of making tasks for MCP servers and for a TRL class, for n tasks and for 10 n.

    python -m benchmarks.scaling_mcp --tasks 1000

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
    servers = {"desk": {"factory": "upturn.envs.mcp.desk_server:make_server"}}
    (config := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    calls = ({"tool": "close", "arguments": {"number": str(n)}} for n in range(count))
    rows = (
        {"question": f"Close {n}.", "state": [{"tool": "dump", "lacks": f"[{n} Ann open]"}], "calls": [call]}
        for n, call in enumerate(calls)
    )
    (source := folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"name": "mcp", "servers": str(config), "source": str(source)}


CASES = {
    "desk": lambda folder, count: {"name": "mcp", "count": count},
    "table": table,
    "trl": lambda folder, count: {"name": "examples.trl.lockers:Lockers", "count": count},
}


def cost(case, count):
    with TemporaryDirectory() as folder:
        environment = build_environment(CASES[case](Path(folder), count))
        started = time.process_time()
        made = len(environment.tasks(Path(folder)).tasks)
        seconds = time.process_time() - started
        tracemalloc.start()
        environment.tasks(Path(folder))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    return {"tasks": made, "seconds": round(seconds, 3), "megabytes": round(peak / 2**20, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000, help="n")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    for case in given.case or CASES:
        cost(case, 20)  # Imports are not to count.
    pairs = {case: [cost(case, given.tasks), cost(case, 10 * given.tasks)] for case in given.case or CASES}
    ratio = max(large[key] / small[key] for small, large in pairs.values() for key in ("seconds", "megabytes"))
    print(json.dumps(pairs | {"ratio": round(ratio, 1)}, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
