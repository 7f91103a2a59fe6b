"""Runs a stage's script in a work folder of its own, and puts the output in place only when it is whole.

The folder is named after everything that the output depends on. So a killed stage finds its work again, and a stage
whose inputs have changed starts afresh.
"""

import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from upturn import models
from upturn.engines.locating import hub_commit
from upturn.errors import InputError, UpturnError
from upturn.hashing import digest, file_digest
from upturn.project import layout
from upturn.project.check import check
from upturn.project.locks import Busy, locked
from upturn.project.notes import add_note
from upturn.project.orphans import end_orphans
from upturn.project.params import load_settings
from upturn.project.plan import plan_file, stage_plan, write_plans
from upturn.settings import Settings
from upturn.store import replies
from upturn.store.checkpoints import POLICY
from upturn.store.files import REPORT, discard, flush, link_tree, read_report, remove, replacing
from upturn.store.images import FEATURES_VARIABLE

FINISHED = "finished"


@dataclass(frozen=True)
class Stage:
    """What a stage's script is given."""

    settings: Settings
    name: str
    round: int  # 0 outside the loop.
    output: Path  # To be filled. After a kill it holds what had been written.
    scratch: Path  # Likewise, but thrown away at the end.

    @property
    def start(self) -> Path:
        """The checkpoint that this round starts from."""
        return layout.policy_after(self.round - 1)

    def of_round(self, stage: str) -> Path:
        return layout.round_folder(self.round, stage)

    def kept_evaluation(self, *inputs: Path) -> Path:
        """For the episodes of a policy that RL does not change, so that another recipe or round does not play them."""
        plan = read_report(plan_file("evaluate"))
        settings = {key: value for key, value in plan["settings"].items() if key not in ("rounds", "phases")}
        return (
            layout.private_folder() / "played" / digest(plan | {"settings": settings, "phases": None}, _hashes(inputs))
        )

    def note_seconds(self, step: int, seconds: Mapping[str, float]) -> None:
        """Times are published, but kept out of the output, which must be the same every time."""
        add_note(self.name, self.round, {"step": step, "seconds": seconds})


class Work:
    """A stage's work folder. It may be filled on one machine and put in place from another."""

    def __init__(self, name: str, number: int) -> None:
        self.name, self.number, self.label = name, number, layout.label_of(name, number)
        self.settings = load_settings()
        self._inputs, self._destination = stage_files(name, number, len(self.settings.rounds))
        self._started, self.key = time.monotonic(), self._key()
        self.folder = layout.private_folder() / "work" / self.key

    @property
    def finished(self) -> bool:
        return (self.folder / FINISHED).exists()

    def fill(self, script: Callable[[Stage], None], *, wait: bool = False) -> None:
        """With `wait`, another process that is doing the same work is waited for."""
        with locked(_lock(self.folder), None if wait else f"{self.label} is already running in this project"):
            if self.finished:
                return
            self._require_planned_model()
            discard_work(lambda other: other != self.folder and (self._is_alike(other) or is_finished(other)))
            stage = Stage(self.settings, self.name, self.number, self.folder / "output", self.folder / "scratch")
            stage.output.mkdir(parents=True, exist_ok=True)
            stage.scratch.mkdir(exist_ok=True)
            os.environ.setdefault(replies.FOLDER_VARIABLE, str(layout.home_folder() / "replies"))
            os.environ.setdefault(FEATURES_VARIABLE, str(layout.home_folder() / "features"))
            try:
                script(stage)
            finally:
                self._note_usage()
            # DVC records the inputs after the command, so it would take this output for that of the new ones.
            if self._key() != self.key:
                raise UpturnError(f"the inputs of {self.label} changed while it ran; run again")
            for leftover in [*stage.output.rglob(".*.partial"), *stage.output.rglob(".*.old")]:
                remove(leftover)
            flush(stage.output)
            (self.folder / FINISHED).touch()
            remove(stage.scratch)

    def place(self) -> None:
        """The work stays until the next stage starts: if DVC dies before it records the output, it deletes it."""
        if not self.finished:
            raise UpturnError(f"the inputs of {self.label} changed before it started; run again")
        with replacing(self._destination) as draft:
            link_tree(self.folder / "output", draft)
        if self.name == "evaluate":
            with replacing(layout.METRICS) as draft:
                shutil.copyfile(self._destination / REPORT, draft)
        print(f"{self.label}: done in {time.monotonic() - self._started:.0f} s", file=sys.stderr)

    def _require_planned_model(self) -> None:
        """On a worker with a cache of its own, the name may stand for another commit."""
        planned, model = read_report(plan_file(self.name)).get("model"), self.settings.model
        if planned and (commit := hub_commit(model)) and commit != planned["revision"]:
            raise InputError(f"{model.name} is another commit here; set model.revision to {planned['revision']}")

    def _is_alike(self, other: Path) -> bool:
        return other.name.rpartition("-")[0] == self.label

    def _key(self) -> str:
        for path in (plan_file(self.name), *self._inputs):
            if not path.exists():
                raise InputError(f"{path} is missing; `upturn run` or `dvc repro` runs the stages in order")
        plan, now = read_report(plan_file(self.name)), stage_plan(self.settings, self.name)
        if changed := " and ".join(key for key, value in now.items() if digest(plan.get(key)) != digest(value)):
            raise UpturnError(f"the {changed} of {self.name} changed after the run was planned; run again")
        return f"{self.label}-{digest(plan, _hashes(self._inputs))}"

    def _note_usage(self) -> None:
        while models.usage:
            name, counts = models.usage.popitem()
            print(f"models.{name}: " + ", ".join(f"{n} {key}" for key, n in counts.items()), file=sys.stderr)
            add_note(self.name, self.number, {"model": name, "usage": counts})


def run_plan() -> None:
    end_orphans()
    write_plans(check(settings := load_settings())[0], settings)


def stage_files(name: str, number: int, rounds: int) -> tuple[list[Path], Path]:
    """A stage's input folders and its output folder, as in `dvc.yaml`. Earlier rounds count through the last."""
    start = layout.policy_after(max(number - 1, 0))
    rollout, score, update = (layout.round_folder(number, stage) for stage in layout.ROUND_STAGES)
    phases = layout.phase_plan_folder(number)
    return {
        "synthesize": ([], layout.TASKS),
        "sft": ([layout.TASKS], layout.SFT),
        "rollout": ([phases, layout.TASKS, layout.SFT / POLICY, start], rollout),
        "score": ([phases, rollout], score),
        "update": ([phases, layout.TASKS, layout.SFT / POLICY, start, rollout, score], update),
        "evaluate": ([layout.TASKS, layout.SFT, layout.policy_after(rounds)], layout.EVALUATION),
    }[name]


def is_finished(work: Path) -> bool:
    return (work / FINISHED).exists()


def discard_work(unwanted: Callable[[Path], bool]) -> None:
    """A folder that a stage is working in is left alone."""
    for folder in (layout.private_folder() / "work").glob("[!.]*/"):
        if unwanted(folder):
            with suppress(Busy), locked(_lock(folder), ""):
                discard(folder)
                _lock(folder).unlink()


def _hashes(folders: Sequence[Path]) -> list[tuple[str, str]]:
    files = sorted({file for folder in folders for file in folder.rglob("*") if file.is_file()})
    return [(file.as_posix(), file_digest(file)) for file in files]


def _lock(work: Path) -> Path:
    return work.with_name(f"{work.name}.lock")
