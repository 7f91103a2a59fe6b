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
from upturn.tools import Observation, ToolCall, run_detached, speech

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

    def teacher(self) -> Teacher:
        """Optional: yields the calls that solve the task, and is sent what came of each. It is of another instance."""
        raise NotImplementedError

    async def opening(self) -> list[Message]:
        await run_detached(self.reset)
        prompt = inspect.cleandoc(type(self).__doc__ or "")
        request: Message = {"role": "user", "content": self.task.question}
        return [{"role": "system", "content": prompt}, request] if prompt else [request]

    async def hear(self, text: str) -> Observation:
        self.reply = text
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        found = await run_detached(self.succeeded)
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
        self._job = job
        return self

    def tasks(self, assets: Path) -> TaskSet:
        name = self._job.__name__
        if self.source:
            return self.imported(name, self.read_rows(FIELDS), _problem)
        return self.synthesised(name, map(_checked, self._job.problems(Random(self.seed))))

    def start(self, task: Task, assets: Path) -> Instance:
        return self._job(task, self.options)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        job = self._job(task, self.options)
        job.reset()
        yield from job.teacher()
        yield speech("Done.")

    def answer(self, task: Task, text: str) -> ToolCall:
        return speech(text)

    def modules(self) -> list[str]:
        return [__name__, self._job.__module__]

    @property
    def has_teacher(self) -> bool:
        return self._job.teacher is not Job.teacher


def _problem(row: Row) -> Problem:
    if not (question := row.text("question", required=True)):
        raise Unusable("question is blank")
    taken = {"split", *FIELDS, *FIELDS["question"], *FIELDS["answer"]}
    others = {column: row.value(column) for column in row.cells if column not in taken}
    answer = row.cells.get("answer")
    reference = answer if isinstance(answer, list | dict | bool) else row.text("answer")
    return Problem(question, reference, others, family=question)


def _checked(problem: object) -> Problem:
    if not isinstance(problem, Problem) or problem.reference is None:
        raise InputError(f"`problems` should give Problem(question, reference), but gave {problem!r:.80}")
    try:
        stored = json.loads(json.dumps([problem.input, problem.reference]))  # With lists for tuples, as on disk.
    except TypeError as error:
        raise InputError(f"the problem {problem.question!r:.60} cannot be stored as JSON: {error}") from None
    return replace(problem, input=stored[0], reference=stored[1], tags=tuple(problem.tags))
