"""Where things are in a project. Paths are relative to its root, which is the working folder."""

import os
import sys
from pathlib import Path

from upturn.errors import InputError
from upturn.records import Split

PARAMS = Path("params.yaml")
METRICS = Path("metrics.json")
DATA = Path("data")
PLAN = DATA / "plan"
TASKS = DATA / "tasks"
ASSETS = TASKS / "assets"
SFT = DATA / "sft"
ROUNDS = DATA / "rounds"
EVALUATION = DATA / "evaluation"
OUTPUTS = (PLAN, TASKS, SFT, ROUNDS, EVALUATION, METRICS)
ROUND_STAGES = ("rollout", "score", "update")
STAGES = ("synthesize", "sft", *ROUND_STAGES, "evaluate")


def tasks_file(split: Split, folder: Path = TASKS) -> Path:
    return folder / f"{split}.parquet"


def round_folder(number: int, stage: str) -> Path:
    return ROUNDS / str(number) / stage


def policy_after(rounds: int) -> Path:
    return round_folder(rounds, "update") if rounds else SFT


def step_folders(rounds: int) -> list[Path]:
    """In order. Folders of later rounds may be left from a longer run, and are not part of this one."""
    updates = (round_folder(number, "update") for number in range(1, rounds + 1))
    return [step for update in updates for step in sorted(update.glob("steps/[0-9]*"), key=lambda p: int(p.name))]


def stage_order(rounds: int) -> list[str]:
    looped = [f"{stage}@{number}" for number in range(1, rounds + 1) for stage in ROUND_STAGES]
    return ["plan", "synthesize", "sft", *looped, "evaluate"]


def private_folder(root: Path | None = None) -> Path:
    """What is not versioned: work in progress, locks, and the tools' databases.

    `dvc exp run --temp` works in a copy of the project, and names the original in DVC_ROOT, which is the default.
    """
    folder = (root or Path(os.environ.get("DVC_ROOT", "."))).absolute() / ".upturn"
    if not (folder / ".gitignore").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def enter_project() -> None:
    """Change to the root of the project around the working folder, and make its modules importable."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PARAMS).is_file() and (folder / "dvc.yaml").is_file():
            os.chdir(folder)
            sys.path.insert(0, str(folder))
            return
    raise InputError(f"{Path.cwd()}: there is no project here (params.yaml and dvc.yaml); make one with `upturn init`")
