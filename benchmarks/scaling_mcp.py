"""CPU time and peak memory of making tasks for MCP servers and for a TRL class, for n tasks and for 10 n.

    python -m benchmarks.scaling_mcp --tasks 1000

Memory is what Python allocates, in a second run. `ratio` is the greatest growth; 10 is linear.
"""

import argparse
import json

from benchmarks.growth import growth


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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=1000, help="n")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    figures = growth({name: CASES[name] for name in given.case or CASES}, given.tasks, warm_up=20)
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
