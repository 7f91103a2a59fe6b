"""Whether each environment's default tasks can be solved by its teacher, and not without doing them.

python -m benchmarks.promises search math --tasks 200
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.envs.promises import measure
from upturn.envs import build_environment

BUILT_IN = ["sql", "search", "math", "code", "service", "game", "mcp"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("envs", nargs="*", default=BUILT_IN)
    parser.add_argument("--tasks", type=int, default=200)
    given = parser.parse_args()
    for name in given.envs:
        with TemporaryDirectory() as assets:
            environment = build_environment({"name": name})
            tasks = environment.tasks(Path(assets)).tasks
            figures = measure(environment, tasks, Path(assets), given.tasks)
        print(json.dumps({"env": name, "tasks": len(tasks), **figures}), flush=True)


if __name__ == "__main__":
    main()
