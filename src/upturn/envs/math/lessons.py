"""What the teacher knows of each problem. It is kept in the assets, so that a task is its question and answer alone."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from upturn.envs.problems import Problem
from upturn.errors import require_version
from upturn.records import Task

FILE, FORMAT = "lessons.json", 1


@dataclass(frozen=True)
class Lesson:
    program: str = ""  # It shows the answer.
    solution: str = ""  # In words.


Taught = tuple[Problem, Lesson]


def key_of(task: Task) -> str:
    """It stays when the question is reworded."""
    return f"{task.family} {task.reference}"


def save_lessons(assets: Path, lessons: Mapping[str, Lesson]) -> None:
    known = {key: vars(lesson) for key, lesson in lessons.items() if lesson != Lesson()}
    assets.mkdir(parents=True, exist_ok=True)
    (assets / FILE).write_text(json.dumps({"format": FORMAT, "lessons": known}, sort_keys=True), encoding="utf-8")


def load_lessons(assets: Path) -> dict[str, Lesson]:
    if not (assets / FILE).is_file():
        return {}
    stored = json.loads((assets / FILE).read_bytes())
    require_version(assets / FILE, stored.get("format"), FORMAT)
    return {key: Lesson(**lesson) for key, lesson in stored["lessons"].items()}
