"""The wiring of a program's tasks, episodes and demonstrations."""

import shutil
from collections.abc import Callable
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any, ClassVar, Self

from pydantic import model_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.problems import SourceOptions
from upturn.envs.program.instance import ProgramInstance
from upturn.envs.program.launching import call_function, import_function, run_command
from upturn.envs.program.options import ProgramOptions
from upturn.envs.program.tasks import COLUMNS, REPLIES, read_problem, replies_of
from upturn.errors import InputError
from upturn.parts import import_member
from upturn.processes import search_path
from upturn.records import Task
from upturn.tasks import TaskSet
from upturn.tools import ToolCall, speech

NAME = "program"
SAMPLE = "upturn.envs.program.sample:solve"


class ProgramEnvironment(ProgramOptions, Environment):
    """The user's command or function is run once for each episode, with the task and the gateway's address."""

    has_own_loop: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(
        {*SourceOptions.model_fields, "problems", "reward", "checker"}
    )

    @model_validator(mode="after")
    def _has_no_wrappers(self) -> Self:
        if self.wrappers:
            raise ValueError("wrappers change an environment's tools and turns, and a program has its own")
        return self

    def tasks(self, assets: Path) -> TaskSet:
        if not self.source:
            from upturn.envs.program.sample import problems

            return self.synthesised(NAME, islice(problems(self.seed), self.problems))
        return self.imported(
            NAME, self.read_rows(COLUMNS), partial(read_problem, needs_answer=not self.has_own_signals)
        )

    def start(self, task: Task, assets: Path) -> Instance:
        launcher = partial(run_command, self.words) if self.command else partial(call_function, self._function)
        return ProgramInstance(task, self, launcher)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        yield from (reply for reply in replies_of(task))  # A teacher is sent the results, which a list cannot be.

    def answer(self, task: Task, text: str) -> ToolCall:
        if self.reward != "answer":
            raise InputError(f"env.reward is {self.reward}, so only the program can grade an answer")
        return speech(text)

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        if about is not None:
            raise InputError("--about: there is one program, so there is nothing to choose")
        return Task(NAME, "test", question, {}, None, family=question)

    def check(self) -> None:
        if not self.command:
            self._function  # noqa: B018
        elif not shutil.which(self.words[0], path=search_path()):
            raise InputError(f"env.command: there is no program {self.words[0]}")
        if self.checker and not callable(import_member(self.checker, "env.checker")):
            raise InputError(f"env.checker is {self.checker}, which is not a function")
        for path in (path for path in self.code if not Path(path).exists()):
            raise InputError(f"env.code: there is no file or folder {path}")

    def known_signals(self) -> frozenset[str] | None:
        return None if self.has_own_signals else frozenset({"reward", "partial"})

    def known_turn_signals(self) -> frozenset[str] | None:
        return None if self.has_own_signals else frozenset({"malformed", "tool_error"})

    def fingerprint(self, *, of_tasks: bool) -> dict[str, Any]:
        """Waiting longer must not undo finished work."""
        waits = ("seconds", "reward_seconds", "batch_seconds")
        return {key: value for key, value in super().fingerprint(of_tasks=of_tasks).items() if key not in waits}

    def presets(self) -> dict[str, dict[str, Any]]:
        untaught = {} if self.has_teacher else {"sft.demonstrations": 0}
        return {name: values | untaught for name, values in super().presets().items()}

    def sources(self) -> list[str]:
        files = [Path(word) for word in self.words if _is_own_file(word)]
        # Imports are followed only from the project's root. Elsewhere, a script may import any file beside it.
        beside = (other for file in files if file.suffix == ".py" and file.parent.name for other in _scripts(file))
        return [*self.code, *map(str, dict.fromkeys([*files, *beside]))]

    def modules(self) -> list[str]:
        words = self.words
        named = [self.function or ("" if words else SAMPLE), self.checker or ""]
        scripts = [Path(word) for word in words if word.endswith(".py") and _is_own_file(word)]
        own = [".".join(script.with_suffix("").parts) for script in scripts if not script.is_absolute()]
        own += [name for flag, name in zip(words, words[1:], strict=False) if flag == "-m" and _is_own_module(name)]
        found = [*(name.partition(":")[0] for name in named), *own]
        return [__name__, *(name for name in found if all(part.isidentifier() for part in name.split(".")))]

    @cached_property
    def has_teacher(self) -> bool:
        return not self.source or any(row.value(REPLIES) for rows in self.read_rows(COLUMNS).values() for row in rows)

    @property
    def batch_patience(self) -> float:
        return self.batch_seconds

    @cached_property
    def _function(self) -> Callable[..., Any]:
        if self.source and not self.function:
            raise InputError("there is an env.source, but no program; set env.command or env.function")
        return import_function(self.function or SAMPLE)


def _is_own_file(word: str) -> bool:
    """Not an interpreter, which differs from machine to machine."""
    try:
        return Path(word).is_file() and not (Path(word).parent.name == "bin" and shutil.which(word))
    except (OSError, ValueError):  # It is too long for a file's name.
        return False


def _scripts(beside: Path) -> list[Path]:
    return sorted(beside.parent.glob("*.py"))


def _is_own_module(name: str) -> bool:
    """Other programs than Python have a `-m` too, and it may be followed by any text."""
    top = name.partition(".")[0]
    return top.isidentifier() and (Path(top).is_dir() or _is_own_file(f"{top}.py"))
