"""The course of training so far, kept beside each RL checkpoint: what the health checks and validations have seen."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from upturn.store.checkpoints import Checkpoint
from upturn.store.files import read_report, write_report

COURSE, KEPT = "course.json", "kept"
BUDGET = "sampled_tokens"


@dataclass
class Course:
    history: list[dict[str, float]] = field(default_factory=list)  # The watched figures of each step.
    validations: list[dict[str, float]] = field(default_factory=list)
    best: dict[str, Any] | None = None  # The best validation: its step, success, and outcomes by task.
    findings: list[dict[str, Any]] = field(default_factory=list)  # Each has a step, a check and a message.
    ailing: list[str] = field(default_factory=list)  # The checks that fail now. A finding is made when one begins to.
    stopped: str | None = None  # The check that ended training, "patience" or `BUDGET`.
    use_kept: bool = False  # The result is the policy in `kept/`, and not the latest one.

    @classmethod
    def read(cls, checkpoint: Path) -> "Course":
        return cls(**read_report(checkpoint / COURSE)) if (checkpoint / COURSE).exists() else cls()

    def write(self, checkpoint: Path) -> None:
        write_report(checkpoint / COURSE, asdict(self))


def chosen_policy(checkpoint: Path) -> Path:
    """The checkpoint that counts as the result of training up to this one."""
    return checkpoint / KEPT if Course.read(checkpoint).use_kept else checkpoint


def describe_training(checkpoint: Path) -> dict[str, Any]:
    course, (last, chosen) = Course.read(checkpoint), map(Checkpoint.open, (checkpoint, chosen_policy(checkpoint)))
    return {"steps": last.step, "policy_step": chosen.step, "stopped": course.stopped, "findings": course.findings}
