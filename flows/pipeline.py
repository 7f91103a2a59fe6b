"""`python -m flows.pipeline [STAGE]`: `dvc repro` as a Prefect flow. `upturn run` starts it."""

import os
import sys

from upturn.project.exits import Reported, exit_with
from upturn.project.orchestration.flows import as_flow, supervise


def pipeline(target: str) -> None:
    if supervise([sys.executable, "-m", "dvc", "repro", target], os.environ).status:
        raise Reported(f"dvc repro {target} failed")


if __name__ == "__main__":
    target = sys.argv[1] if len(sys.argv) > 1 else "evaluate"
    exit_with(lambda: as_flow("pipeline", f"up to {target}", lambda: pipeline(target)))
