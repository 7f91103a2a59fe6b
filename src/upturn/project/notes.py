"""What differs between equal runs, and so is kept out of the outputs: times, and what endpoints were asked."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from upturn.hashing import digest, file_digest
from upturn.project import layout
from upturn.project.plan import plan_file
from upturn.store.files import REPORT

NOTE_FORMAT = 1


def add_note(stage: str, number: int, note: Mapping[str, Any]) -> None:
    path = _file(stage, number)
    path.parent.mkdir(exist_ok=True)
    with suppress(OSError), path.open("a") as file:  # A note is not worth a failure.
        file.write("\n" + json.dumps({"format": NOTE_FORMAT, **note}))


def notes_of(stage: str, number: int) -> Iterator[dict[str, Any]]:
    """Those of every attempt, in order. There are none if the stage ran in another clone."""
    with suppress(FileNotFoundError):
        for line in _file(stage, number).read_text().splitlines():
            with suppress(ValueError):  # A line that a kill cut short.
                yield json.loads(line)


def seconds_of(stage: str, number: int) -> dict[tuple[int, str], float]:
    """By step and phase. A step that was taken twice has its last time."""
    return {(n["step"], phase): own for n in notes_of(stage, number) for phase, own in n.get("seconds", {}).items()}


def _file(stage: str, number: int) -> Path:
    """Named after the plans that lead to the stage, so that an output from DVC's cache finds its own notes."""
    last = "update" if number > 1 else stage
    plans = [file_digest(plan_file(name)) for name in layout.STAGES[: layout.STAGES.index(last) + 1]]
    plans += [file_digest(layout.phase_plan_folder(number) / REPORT)] if number else []
    return layout.home_folder() / "notes" / f"{layout.label_of(stage, number)}-{digest(plans)}.jsonl"
