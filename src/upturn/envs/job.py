"""The short way to an environment of one's own: one class with tools and a verdict."""

import inspect
import json
from abc import abstractmethod
from collections.abc import Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from pydantic import Field, PrivateAttr

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.problems import Problem, SourceOptions, Unusable
from upturn.errors import InputError
from upturn.records import Message, Task, Verdict
from upturn.store.sources import Row
from upturn.tasks import TaskSet
from upturn.threads import run_either, run_to_end
from upturn.tools import Observation, ToolCall, speech, tools_of

__all__ = ["Job", "Problem"]
FIELDS = {
    "question": ("prompt", "problem", "instruction", "task", "query"),
    "answer": ("reference", "ground_truth", "expected", "target", "solution", "label"),
}


class Job(Instance):
    """Each episode gets a new one. Its docstring is the system prompt, and a reply without a call ends the episode."""

    def __init__(self, task: Task, options: dict[str, Any]) -> None:
        self.task, self.options = deepcopy((task, options))  # So that their lists and maps may serve as state.
        self.reply = ""  # What the agent said at the end.

    @classmethod
    def problems(cls, rng: Random) -> Iterable[Problem]:
        """The tasks, unless `env.source` names a table of them."""
        raise InputError(f"{cls.__name__} does not define `problems`, so env.source must name a table of tasks")

    def reset(self) -> None:
        """Set up the episode's state from `self.task`."""

    @abstractmethod
    def succeeded(self) -> bool | Verdict: ...

    def teacher(self) -> Teacher | list[ToolCall]:
        """Optional: yields the calls that solve the task, and is sent what came of each. It is of another instance."""
        raise NotImplementedError

    async def opening(self) -> list[Message]:
        await run_either(self.reset)
        own = (kind for kind in type(self).__mro__ if issubclass(kind, Job) and kind is not Job)
        prompt = inspect.cleandoc(next(filter(None, (kind.__doc__ for kind in own)), ""))
        request: Message = {"role": "user", "content": self.task.question}
        return [{"role": "system", "content": prompt}, request] if prompt else [request]

    async def hear(self, text: str) -> Observation:
        self.reply = text
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        found = await run_either(self.succeeded)
        if found is None:
            raise TypeError(f"{type(self).__name__}.succeeded returned nothing")
        verdict = found if isinstance(found, Verdict) else Verdict(bool(found))
        return replace(verdict, signals={"partial": float(verdict.success), **verdict.signals})


class JobEnvironment(SourceOptions, Environment):
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(SourceOptions.model_fields)

    options: dict[str, Any] = Field({}, description="for your class, as self.options")

    _job: type[Job] = PrivateAttr()

    def of(self, job: type[Job]) -> "JobEnvironment":
        if taken := [name for name in tools_of(job) if name in (*dir(Job), "task", "options", "reply")]:
            raise InputError(f"{job.__name__}: the tool {taken[0]} has a name that every Job needs itself; rename it")
        self._job = job
        return self

    def tasks(self, assets: Path) -> TaskSet:
        name = self._job.__name__
        if self.source:
            return self.imported(name, self.read_rows(FIELDS), problem_of)
        if not isinstance(problems := self._job.problems(Random(self.seed)), Iterable):
            raise InputError(f"`problems` should give a list of problems or yield them, but gave {problems!r:.80}")
        return self.synthesised(name, map(_checked, problems))

    def start(self, task: Task, assets: Path) -> Instance:
        return self._job(task, self.options)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        job = self._job(task, self.options)
        if inspect.iscoroutinefunction(job.reset):
            run_to_end(job.reset())
        else:
            job.reset()
        calls = job.teacher()
        yield from calls if inspect.isgenerator(calls) else (call for call in calls)  # A list cannot be sent anything.
        yield speech("Done.")

    def answer(self, task: Task, text: str) -> ToolCall:
        return speech(text)

    def modules(self) -> list[str]:
        return [__name__, self._job.__module__]

    @property
    def has_teacher(self) -> bool:
        return self._job.teacher is not Job.teacher


def problem_of(row: Row) -> Problem:
    if not (question := row.text("question", required=True)):
        raise Unusable("question is blank")
    others = {column: row.value(column) for column in row.cells if column not in ("split", *FIELDS)}
    for field, names in FIELDS.items():  # The column that gave a field is not input too. Another of its names is.
        if given := [name for name in names if name in others and row.cells[name] is row.cells.get(field)]:
            del others[given[0]]
    for column, value in others.items():
        try:
            others[column] = json.loads(json.dumps(value))  # With text for keys, as on disk.
        except TypeError:
            raise InputError(f"{row.where}: {column} is neither text nor a JSON value; remove the column") from None
    answer = row.cells.get("answer")
    reference = answer if isinstance(answer, list | dict | bool) else row.text("answer")
    if reference == "" and "answer" in row.cells:
        raise Unusable("answer is blank")
    return Problem(question, reference, others, family=question)


def _checked(problem: object) -> Problem:
    if not isinstance(problem, Problem) or problem.reference is None:
        raise InputError(f"`problems` should give Problem(question, reference), but gave {problem!r:.80}")
    if not isinstance(problem.question, str):
        raise InputError(f"a problem's question should be text, but is {problem.question!r:.80}")
    if isinstance(problem.tags, str) or not all(isinstance(tag, str) for tag in problem.tags):
        raise InputError(f"a problem's tags should be a list of words, but are {problem.tags!r:.80}")
    try:
        stored = json.loads(json.dumps([problem.input, problem.reference]))  # With lists for tuples, as on disk.
    except TypeError as error:
        raise InputError(f"the problem {problem.question!r:.60} cannot be stored as JSON: {error}") from None
    return replace(problem, input=stored[0], reference=stored[1], tags=tuple(problem.tags))
