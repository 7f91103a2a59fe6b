"""`python -m flows.stage NAME [ROUND]`, the command of every stage. It is a Prefect flow if a server is known."""

import os
import sys
from importlib import import_module

from upturn.project.flows import as_flow, exit_with
from upturn.project.launcher import STATUS_FILE
from upturn.project.params import load_settings
from upturn.project.stage import run_plan, run_stage
from upturn.project.tracking import publish


def stage(name: str, round: int) -> None:
    run_stage(name, round, lambda context: import_module(f"stages.{name}").run(context))


def main(name: str, round: str = "") -> None:
    if name == "plan":
        run_plan()
        return
    as_flow(stage, f"{name}@{round}" if round else name, name=name, round=int(round or 0))
    if name == "evaluate" and STATUS_FILE not in os.environ:  # `upturn run` publishes by itself.
        publish(load_settings())


if __name__ == "__main__":
    exit_with(lambda: main(*sys.argv[1:]))
