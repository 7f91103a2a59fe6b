"""What a call of the sandbox costs, and what becomes of greedy programs in a math episode.

    python -m benchmarks.sandbox --calls 50

The greedy programs give up at 300 processes or 1.5 GB. `--endless` adds a fork loop that never does, once a bounded one
has shown that the kernel refuses forks.
"""

import argparse
import asyncio
import json
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.sandboxes import programs
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.sandboxes.unsafe import Unsafe
from upturn.tools import ToolCall

ENDLESS = "import os\nwhile True:\n    try: os.fork()\n    except OSError: pass"
ECHO = ["python", "-u", "-c", "while True: print(input())"]


def cpu_seconds():
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


def cost(work, calls):
    """`work(calls)` makes that many."""
    work(1)
    wall, cpu = time.monotonic(), cpu_seconds()
    work(calls)
    spent = {"wall_ms": time.monotonic() - wall, "cpu_ms": cpu_seconds() - cpu}
    return {key: round(1000 * seconds / calls, 2) for key, seconds in spent.items()}


def costs(calls):
    def each(call):
        return lambda count: [call() for _ in range(count)]

    def held(count):
        with Bubblewrap().hold(ECHO) as process:
            for _ in range(count):
                process.exchange("x")

    python = str(Path(sys.executable).resolve())
    return {
        "python alone": cost(each(lambda: subprocess.run([python, "-S", "-c", "1"], check=True)), calls),
        "unsafe": cost(each(lambda: Unsafe().run(["python", "-c", "1"])), calls),
        "bubblewrap": cost(each(lambda: Bubblewrap().run(["python", "-c", "1"])), calls),
        "a line to a held program": cost(held, calls * 40),
    }


async def endings(folder, address, endless):
    (planted := folder / "planted.txt").write_text("private")
    greedy = {
        "loop": "while True: pass",
        "forks": programs.FORKS,
        "memory": programs.MEMORY,
        "memory of many": programs.MEMORY_OF_MANY,
        "shared memory": programs.shared_memory("-1"),
        "files": programs.files_in("/tmp"),
        "flood": "while True: print('x' * 1000)",
        "planted file": f"open({str(planted)!r}).read()",
        "loopback": f"import socket; socket.create_connection({address})",
    }
    sandbox = {"use": "bubblewrap", "seconds": 3.0, "megabytes": 256}
    environment = build_environment({"name": "math", "problems": 1, "sandbox": sandbox})
    environment.check()
    (task,) = environment.tasks(folder).tasks
    told = {}
    async with Attempt(environment.world(folder), task) as attempt:
        for name, code in (greedy | ({"endless forks": ENDLESS} if endless else {})).items():
            seen = await attempt.call(ToolCall("python", {"code": code}))
            if programs.GAVE_UP in seen.text or "tool_error" not in seen.signals:
                sys.exit(f"{name} was not stopped")
            told[name] = seen.text.splitlines()[-1]
        await attempt.call(environment.answer(task, task.reference))
        return told | {"the episode succeeds": await attempt.succeeded()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=50)
    parser.add_argument("--endless", action="store_true")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    figures = {"cost": costs(given.calls)}
    figures["ratio"] = round(figures["cost"]["bubblewrap"]["cpu_ms"] / figures["cost"]["python alone"]["cpu_ms"], 2)
    with TemporaryDirectory() as folder, socket.create_server(("127.0.0.1", 0)) as server:
        figures["told"] = asyncio.run(endings(Path(folder), server.getsockname(), given.endless))
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
