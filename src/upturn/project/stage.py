"""Runs a stage's script in a work folder of its own, and puts the output in place only when it is whole.

The folder is named after everything that the output depends on. So a killed stage finds its work again, and a stage
whose inputs have changed starts afresh.
"""

import shutil
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from upturn.errors import InputError, UpturnError
from upturn.hashing import digest, file_digest
from upturn.project import layout
from upturn.project.check import check
from upturn.project.locks import Busy, locked
from upturn.project.params import load_settings
from upturn.project.plan import plan_file, stage_plan, write_plans
from upturn.project.processes import end_orphans, registered, starter
from upturn.settings import Settings
from upturn.store.checkpoints import POLICY
from upturn.store.files import discard, read_report, remove, replacing


@dataclass(frozen=True)
class Stage:
    """What a stage's script is given."""

    settings: Settings
    round: int  # 0 outside the loop.
    output: Path  # To be filled. After a kill it holds what had been written.
    scratch: Path  # Likewise, but thrown away at the end.

    @property
    def start(self) -> Path:
        """The checkpoint that this round starts from."""
        return layout.policy_after(self.round - 1)

    def of_round(self, stage: str) -> Path:
        return layout.round_folder(self.round, stage)


def run_plan() -> None:
    end_orphans()
    write_plans(check(load_settings())[0])


def run_stage(name: str, number: int, script: Callable[[Stage], None]) -> None:
    started, label = time.monotonic(), f"{name}@{number}" if number else name
    end_orphans()
    settings = load_settings()
    inputs, destination = stage_files(name, number, len(settings.rounds))
    fingerprint = _fingerprint(name, settings, inputs)
    # Experiments that run side by side each have their own work, so that they cannot lock each other out.
    work = layout.private_folder(Path()) / "work" / f"{label}-{fingerprint}"
    with registered(psutil.Process(), starter()), locked(_lock(work), f"{label} is already running in this project"):
        _discard_abandoned(work, label)
        stage = Stage(settings, number, work / "output", work / "scratch")
        stage.output.mkdir(parents=True, exist_ok=True)
        stage.scratch.mkdir(exist_ok=True)
        script(stage)
        # DVC records what the inputs are after the command, so it would take this output for that of the new ones.
        if _fingerprint(name, settings, inputs) != fingerprint:
            raise UpturnError(f"the inputs of {label} changed while it ran; run again")
        for leftover in [*stage.output.rglob(".*.partial"), *stage.output.rglob(".*.old")]:
            remove(leftover)
        finished = work.rename(work.with_name(f".{work.name}.done"))  # So that nothing resumes from half a folder.
        with replacing(destination) as draft:
            shutil.move(finished / "output", draft)
        shutil.rmtree(finished)
        _lock(work).unlink()
    print(f"{label}: done in {time.monotonic() - started:.0f} s", file=sys.stderr)


def stage_files(name: str, number: int, rounds: int) -> tuple[list[Path], Path]:
    """A stage's input folders and its output folder, as in `dvc.yaml`. Earlier rounds count through the last."""
    start = layout.policy_after(max(number - 1, 0))
    rollout, score, update = (layout.round_folder(number, stage) for stage in layout.ROUND_STAGES)
    return {
        "synthesize": ([], layout.TASKS),
        "sft": ([layout.TASKS], layout.SFT),
        "rollout": ([layout.TASKS, start], rollout),
        "score": ([rollout], score),
        "update": ([layout.TASKS, layout.SFT / POLICY, start, rollout, score], update),
        "evaluate": ([layout.TASKS, layout.SFT, layout.policy_after(rounds)], layout.EVALUATION),
    }[name]


def _fingerprint(name: str, settings: Settings, inputs: list[Path]) -> str:
    for path in (plan_file(name), *inputs):
        if not path.exists():
            raise InputError(f"{path} is missing; `upturn run` or `dvc repro` runs the stages in order")
    plan = read_report(plan_file(name))
    if changed := [key for key, value in stage_plan(settings, name).items() if digest(plan[key]) != digest(value)]:
        raise UpturnError(f"the {' and '.join(changed)} of {name} changed after the run was planned; run again")
    files = sorted({file for folder in inputs for file in folder.rglob("*") if file.is_file()})
    return digest(plan, [(file.as_posix(), file_digest(file)) for file in files])


def _lock(work: Path) -> Path:
    return work.with_name(f"{work.name}.lock")


def _discard_abandoned(work: Path, label: str) -> None:
    remove(work.with_name(f".{work.name}.done"))
    for other in work.parent.glob(f"{label}-*"):
        if other.is_dir() and other != work:
            with suppress(Busy), locked(_lock(other), ""):
                discard(other)
                _lock(other).unlink()
