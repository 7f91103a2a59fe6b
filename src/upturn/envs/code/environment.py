"""The code environment: its options go to one of three modes."""

from functools import cached_property
from pathlib import Path
from random import Random
from typing import ClassVar

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.code.optimisation.mode import Optimisation
from upturn.envs.code.options import CodeOptions, Mode, ModeName
from upturn.envs.code.programs.mode import Programs
from upturn.envs.code.repository.mode import Repository
from upturn.envs.code.repository.trees import listed
from upturn.errors import InputError
from upturn.processes import CORES
from upturn.records import Task
from upturn.store.sources import files_in, is_local
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

MODES: dict[ModeName, type[Mode]] = {"program": Programs, "repository": Repository, "optimisation": Optimisation}
OF_EPISODES = {"teacher_slips", "corrections", "user", "commands", "evaluations", "patience"}
SIGNALS: dict[ModeName, set[str]] = {
    "program": {"partial", "submitted", "visible"},
    "repository": {"partial", "submitted", "corrections", "tampered", "forged"},
    "optimisation": {"partial", "quality", "evaluations", "improvements", "errors"},
}


class CodeEnvironment(CodeOptions, Environment):
    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source", "conversations"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(CodeOptions.model_fields.keys() - OF_EPISODES)
    signals: ClassVar[frozenset[str] | None] = frozenset().union(*SIGNALS.values())
    turn_signals: ClassVar[frozenset[str] | None] = frozenset(
        {"failed_test", "evaluated", "ran", "improved", "gain", "quality"}
    )

    def tasks(self, assets: Path) -> TaskSet:
        for name, field in CodeOptions.model_fields.items():
            mode = (field.description or "").partition(":")[0]
            if mode in MODES and mode != self._mode_name and getattr(self, name) != field.default:
                raise InputError(f"env.{name} is for the mode {mode}, but env.mode is {self._mode_name}")
        assets.mkdir(parents=True, exist_ok=True)
        return self._mode.tasks(assets)

    def start(self, task: Task, assets: Path) -> Instance:
        return self._mode.start(task, assets)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        return self._mode.teacher(task, assets, rng)

    def answer(self, task: Task, text: str) -> ToolCall:
        return self._mode.answer(text)

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        return self._mode.ask(question, assets)

    def key_words(self, task: Task) -> list[str]:
        """What follows the first line is code and examples."""
        first, *rest = task.question.split("\n")
        return [*(word for word in super().key_words(task) if word in first), *filter(str.strip, rest)]

    def source_files(self) -> list[Path]:
        if self._mode_name != "repository" or not self.source:
            return super().source_files()
        recorded = files_in(Path(self.conversations)) if self.conversations and is_local(self.conversations) else []
        return [*listed(Path(self.source)).values(), *recorded]

    @property
    def reads_git_history(self) -> bool:
        return bool(self.conversations)

    def known_signals(self) -> frozenset[str]:
        return frozenset(SIGNALS[self._mode_name]).union(*(wrapper.signals for wrapper in self.wrappers))

    def check(self) -> None:
        self.sandbox.check()

    @property
    def calls_at_once(self) -> int:
        """More would eat into each other's time limits."""
        return CORES

    @property
    def _mode_name(self) -> ModeName:
        return self.mode or ("repository" if self.test_command else "program")

    @cached_property
    def _mode(self) -> Mode:
        return MODES[self._mode_name](self)
