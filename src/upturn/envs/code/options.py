"""The options of the code environment, and what each of its modes provides."""

from abc import ABC, abstractmethod
from pathlib import Path
from random import Random
from typing import Annotated, Literal

from pydantic import Field, NonNegativeInt, PositiveInt

from upturn.envs import Instance, Teacher
from upturn.envs.code.programs.judge import Judge
from upturn.envs.code.repository.commands import Command, CommandName
from upturn.envs.problems import SourceOptions
from upturn.models import NamedModel
from upturn.parts import Nested
from upturn.records import Task
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

ModeName = Literal["program", "repository", "optimisation"]


class CodeOptions(SourceOptions):
    """An option whose description starts with a mode's name is refused in the other modes."""

    source: str | None = Field(None, min_length=1, description="a table of problems, or a repository's folder")
    mode: ModeName | None = Field(None, description="program, repository or optimisation; null goes by test_command")
    count: PositiveInt | None = Field(None, description="tasks to synthesise; null suits the mode")
    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap.read({})
    judge_seconds: float = Field(60.0, gt=0, description="for all the tests of one program")
    shown_chars: int = Field(2000, ge=100, description="of what a tool says")

    visible_tests: NonNegativeInt = Field(1, description="program: the first so many are shown; the last never is")
    bugs: NonNegativeInt = Field(0, description="program: repair tasks to make of each of your solutions")
    verify_solutions: bool = Field(False, description="program: drop rows whose own solution fails")
    teacher_slips: float = Field(0.1, ge=0, le=1, description="program: share of demonstrations that revise a bug")

    test_command: str | None = Field(None, min_length=1, description="repository: such as python -m pytest -q")
    protected: list[str] = Field([], description="repository: files that, like the tests, cannot be changed")
    hidden: list[str] = Field([], description="repository: tests that only the verdict has, such as [tests/slow/*]")
    conversations: str | None = Field(None, min_length=1, description="repository: a table of requests and commits")
    corrections: NonNegativeInt = Field(0, description="repository: how often a user steps in")
    user: NamedModel | None = Field(None, description="repository: one of models; null is a script")
    commands: dict[CommandName, Command] = Field({}, description="repository: programs as tools, in place of a shell")

    kinds: list[str] | None = Field(None, min_length=1, description="optimisation: null takes the combinatorial ones")
    held_out: list[str] = Field([], description="optimisation: the kinds that make up the test set")
    evaluations: PositiveInt = Field(3, description="optimisation: the budget of an episode")
    patience: PositiveInt | None = Field(None, description="optimisation: stop after so many evaluations with no gain")


class Mode(ABC):
    """One for each environment, so it may keep what its episodes can share."""

    def __init__(self, options: CodeOptions) -> None:
        self.options = options
        self.judge = Judge(options.sandbox, options.judge_seconds)

    @abstractmethod
    def tasks(self, assets: Path) -> TaskSet: ...

    @abstractmethod
    def start(self, task: Task, assets: Path) -> Instance: ...

    @abstractmethod
    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher: ...

    def answer(self, text: str) -> ToolCall:
        return ToolCall("submit", {"program": text})

    def ask(self, question: str, assets: Path) -> Task:
        return Task("code", "test", question, {}, None, family=question)
