"""Where things are in a project. Paths are relative to its root, which is the working folder."""

import os
import sys
from pathlib import Path

from upturn.errors import InputError
from upturn.records import Split
from upturn.store.course import chosen_policy

PARAMS = Path("params.yaml")
LOCK = Path("dvc.lock")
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
PRIVATE, CHECKOUTS, STUDIES = ".upturn", "schedules", "studies"
HOME_VARIABLE = "UPTURN_PROJECT"  # Set for what a worker runs.


def tasks_file(split: Split, folder: Path = TASKS) -> Path:
    return folder / f"{split}.parquet"


def round_folder(number: int, stage: str) -> Path:
    return ROUNDS / str(number) / stage


def phase_plan_folder(number: int) -> Path:
    return PLAN / "rounds" / str(number)


def policy_after(rounds: int) -> Path:
    return round_folder(rounds, "update") if rounds else SFT


def final_policy(rounds: int) -> Path:
    """The last checkpoint, unless validation or a health check chose an earlier one."""
    return chosen_policy(policy_after(rounds))


def step_folders(rounds: int) -> list[Path]:
    """In order. Folders of later rounds may be left from a longer run, and are not part of this one."""
    return [step for number in range(1, rounds + 1) for step in steps_of_round(number)]


def steps_of_round(number: int) -> list[Path]:
    return sorted(round_folder(number, "update").glob("steps/[0-9]*"), key=lambda path: int(path.name))


def label_of(stage: str, number: int) -> str:
    return f"{stage}@{number}" if number else stage


def stage_order(rounds: int) -> list[str]:
    looped = [f"{stage}@{number}" for number in range(1, rounds + 1) for stage in ROUND_STAGES]
    return ["plan", "synthesize", "sft", *looped, "evaluate"]


def private_folder(root: Path = Path()) -> Path:
    """What is not versioned, such as work in progress and locks."""
    folder = root.absolute() / PRIVATE
    if not (folder / ".gitignore").exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n")
    return folder


def home_folder() -> Path:
    """The private folder of the original project, with the tools' databases.

    `dvc exp run --temp` works in a copy, and names the original in DVC_ROOT. Other checkouts lie inside it.
    """
    root = Path(os.environ.get(HOME_VARIABLE) or os.environ.get("DVC_ROOT", ".")).absolute()
    return private_folder(root.parents[2] if root.parts[-3:-1] in ((PRIVATE, CHECKOUTS), (PRIVATE, STUDIES)) else root)


def project_name() -> str:
    return home_folder().parent.name


def enter_project() -> None:
    """Change to the root of the project around the working folder, and make its modules importable."""
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / PARAMS).is_file() and (folder / "dvc.yaml").is_file():
            os.chdir(folder)
            sys.path.insert(0, str(folder))
            return
    raise InputError(f"{Path.cwd()}: there is no project here (params.yaml and dvc.yaml); make one with `upturn init`")
