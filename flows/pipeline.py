"""`python -m flows.pipeline [STAGE]`: `dvc repro` as a Prefect flow. `upturn run` starts it."""

import subprocess
import sys

from upturn.project.flows import Reported, as_flow, exit_with


def pipeline(target: str) -> None:
    if subprocess.run([sys.executable, "-m", "dvc", "repro", target], check=False).returncode:
        raise Reported(f"dvc repro {target} failed")


if __name__ == "__main__":
    target = sys.argv[1] if len(sys.argv) > 1 else "evaluate"
    exit_with(lambda: as_flow(pipeline, f"up to {target}", target=target))
