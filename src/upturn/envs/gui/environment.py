"""The GUI environment: the wiring of its tasks, episodes and teacher."""

import re
from pathlib import Path
from random import Random
from typing import ClassVar, Self

from pydantic import model_validator

from upturn.envs import Environment, Teacher
from upturn.envs.gui.aiming import Aiming
from upturn.envs.gui.app import COLUMNS, ROWS
from upturn.envs.gui.navigation import KINDS, Navigation
from upturn.envs.gui.options import GuiOptions, TaskOptions
from upturn.envs.gui.tasks import tasks_of
from upturn.errors import InputError
from upturn.images.grounding import SIGNALS
from upturn.records import Task
from upturn.tasks import TaskSet


class GuiEnvironment(GuiOptions, Environment):
    """A task is a screen to reach, or one action on a screen. Whole sections of the app are held out."""

    task_options: ClassVar[frozenset[str] | None] = frozenset(TaskOptions.model_fields)
    signals: ClassVar[frozenset[str] | None] = frozenset({"partial", "moves", "detours"})
    turn_signals: ClassVar[frozenset[str] | None] = SIGNALS.union(
        {"on_path", "right_tool", "nearer", "progress", "smallness", "swipe_start", "swipe_direction", "swipe_length"}
    )

    @model_validator(mode="after")
    def _has_something_to_swipe(self) -> Self:
        if "swipe" in self.kinds and self.pages <= COLUMNS * ROWS:
            raise ValueError(f"kinds has swipe, but no menu scrolls; set pages to {COLUMNS * ROWS + 1} or more")
        return self

    def tasks(self, assets: Path) -> TaskSet:
        return tasks_of(self)

    def start(self, task: Task, assets: Path) -> Navigation | Aiming:
        return Navigation(self, task) if task.input["kind"] in KINDS else Aiming(self, task)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        return self.start(task, assets).lesson()

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        raise InputError("the app is simulated and takes no question; `upturn show` prints the policy's episodes")

    def key_words(self, task: Task) -> list[str]:
        """The code, and the labels."""
        return [*super().key_words(task), *re.findall(r"(?<=[^.] )[A-Z]\w+", task.question)]

    @property
    def shows_images(self) -> bool:
        return True
