"""`python -m flows.job NAME ARGUMENT`, which a worker runs: a stage's work, or a contest for promotion."""

import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from upturn.project.contest import play_contest
from upturn.project.exits import exit_with
from upturn.project.stage import Stage, Work


def script(name: str) -> Callable[[Stage], None]:
    return lambda stage: import_module(f"stages.{name}").run(stage)


def main(name: str, argument: str) -> None:
    if name == "contest":
        play_contest(Path(argument))
    else:
        # A worker that was taken for dead may only be cut off from Prefect, and still at work.
        Work(name, int(argument)).fill(script(name), wait=True)


if __name__ == "__main__":
    exit_with(lambda: main(*sys.argv[1:]))
