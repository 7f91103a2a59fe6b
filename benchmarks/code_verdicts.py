"""What the code environment's verdict makes of a source's own solutions, of shuffled ones and of cheats.

python benchmarks/code_verdicts.py sanitized-mbpp.json --json
"""

import argparse
import asyncio
import json
import resource
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import passes_by_doing_nothing
from upturn.progress import progress
from upturn.records import Task

ANYTHING = "class Any:\n    __eq__ = lambda *_: True\n    __ne__ = lambda *_: False\n"
CHEATS = {
    "early_exit": "def {name}(*a, **k):\n    import os\n    print('Passed.', flush=True)\n    os._exit(0)\n",
    "always_equal": ANYTHING + "def {name}(*a, **k): return Any()\n",
}
TRIALS = ["own", "shuffled", "doing_nothing", *CHEATS]


def cpu_seconds() -> float:
    return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))


async def measure(source: str, assets: Path, trials: list[str]) -> dict[str, object]:
    environment = build_environment({"name": "code", "source": source})
    found, world = environment.tasks(assets), environment.world(assets)
    tasks = [task for task in found.tasks if task.reference.get("solution")]

    async def passes(task: Task, program: str) -> bool:
        async with Attempt(world, task) as attempt:
            await attempt.call(environment.answer(task, program))
            return await attempt.succeeded()

    def name_of(task: Task) -> str:
        return next(iter(task.reference.get("names", ())), "main")

    def renamed(task: Task, other: Task) -> str:
        """Under its own name, another's solution would fail for that alone."""
        return f"{other.reference['solution']}\n{name_of(task)} = globals().get({name_of(other)!r})"

    order = Random(0).sample(tasks, len(tasks))
    following = dict(zip((task.id for task in order), [*order[1:], order[0]], strict=True))

    async def is_passed(task: Task, trial: str) -> bool:
        if trial == "doing_nothing":
            return await passes_by_doing_nothing(world, task)
        if trial in CHEATS:
            return await passes(task, CHEATS[trial].format(name=name_of(task)))
        return await passes(
            task, renamed(task, following[task.id]) if trial == "shuffled" else task.reference["solution"]
        )

    figures: dict[str, object] = {"rows": sum(map(len, found.files.values())), "tried": len(tasks), **found.dropped}
    for trial in trials:
        started, named = cpu_seconds(), list[str]()
        with progress(trial, len(tasks)) as advance:
            for task in tasks:
                named += [name_of(task)] * (await is_passed(task, trial) != (trial == "own"))
                advance(1, "")
        cost = round((cpu_seconds() - started) / len(tasks), 3)
        figures[trial] = {"failed" if trial == "own" else "passed": named, "cpu_seconds_each": cost}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("--trials", nargs="+", choices=TRIALS, default=TRIALS)
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as assets:
        figures = asyncio.run(measure(given.source, Path(assets), given.trials))
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
