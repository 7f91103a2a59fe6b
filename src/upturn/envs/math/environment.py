"""The math environment: its options, its teacher, and what its episodes share."""

from functools import cached_property
from pathlib import Path
from random import Random
from typing import Annotated, ClassVar

from pydantic import Field, PrivateAttr

from upturn import interpreter
from upturn.envs import Environment, Instance, Teacher
from upturn.envs.math.answers import marked, number
from upturn.envs.math.instance import Proving, Solving
from upturn.envs.math.lessons import Lesson, key_of, load_lessons
from upturn.envs.math.matching import Matcher, require
from upturn.envs.math.running import Runner
from upturn.envs.math.targets import slip
from upturn.envs.math.tasks import TaskOptions, build_tasks
from upturn.parts import Nested
from upturn.processes import CORES
from upturn.records import Task
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.tasks import TaskSet
from upturn.tools import ToolCall, speech

MAX_WORKERS = 32
SLIP_SHARE = 0.5  # Of the demonstrations with a checker, which show how to go on after its complaint.


class MathEnvironment(TaskOptions, Environment):
    """Reasoning with a Python tool, after ReTool and SimpleTIR. The verdict compares final answers."""

    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(TaskOptions.model_fields)
    signals: ClassVar[frozenset[str] | None] = frozenset({"answered", "tool_calls", "tool_errors", "partial"})
    turn_signals: ClassVar[frozenset[str] | None] = frozenset()

    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap()
    shown_chars: int = Field(1000, ge=20, description="of a program's output")
    verify_seconds: float = Field(5.0, gt=0, le=3600, description="of CPU time; an answer that takes longer is wrong")
    teacher_explains: bool = Field(False, description="true ends demonstrations with the source's worked solution")

    _lessons: dict[Path, dict[str, Lesson]] = PrivateAttr(default_factory=dict)

    def tasks(self, assets: Path) -> TaskSet:
        self._lessons.pop(assets, None)
        return build_tasks(self, assets)

    def start(self, task: Task, assets: Path) -> Instance:
        if task.input.get("match") == "target":
            return Proving(task)
        return Solving(task, self._run, self._matcher, self._lesson(task, assets).program)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """It hands in what its program shows, so that a solution which was rewritten wrongly is dropped as wrong."""
        lesson, result = self._lesson(task, assets), str(task.reference)
        if task.input.get("match") == "target":
            if rng.random() < SLIP_SHARE:
                yield ToolCall("check", {"expression": slip(result, rng)})
            yield ToolCall("check", {"expression": result})
        elif lesson.program:
            result = _tidy((yield ToolCall("python", {"code": lesson.program})).text)
        if self.teacher_explains and lesson.solution:
            stated = not lesson.program and marked(lesson.solution) == result
            yield speech(lesson.solution if stated else f"{lesson.solution}\nThe answer is \\boxed{{{result}}}.")
        else:
            yield ToolCall("answer", {"text": result})

    def answer(self, task: Task, text: str) -> ToolCall:
        return ToolCall("answer", {"text": text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        return Task("math", "test", question, {}, None, family=question)

    def check(self) -> None:
        if self.source:
            require("math_verify")
        if self.source or self.synthesis != "targets":
            self.sandbox.check()

    def close(self) -> None:
        self._matcher.close()

    def modules(self) -> list[str]:
        return [*super().modules(), *interpreter.MODULES]

    @property
    def calls_at_once(self) -> int:
        return min(CORES, MAX_WORKERS)

    @cached_property
    def _matcher(self) -> Matcher:
        return Matcher(self.verify_seconds)

    @cached_property
    def _run(self) -> Runner:
        return Runner(self.sandbox, self.shown_chars)

    def _lesson(self, task: Task, assets: Path) -> Lesson:
        if assets not in self._lessons:
            self._lessons[assets] = load_lessons(assets)
        return self._lessons[assets].get(key_of(task), Lesson())


def _tidy(printed: str) -> str:
    """18 for 18.0, and for 17.999999999999996."""
    value = number(printed)
    if value is None or "." not in printed:
        return printed
    return str(round(value)) if abs(value - round(value)) < 1e-9 else printed
