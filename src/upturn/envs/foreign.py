"""What environments written for other trainers have in common: `reset` makes the task, and a reward judges it."""

import json
import math
import re
from abc import abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any, ClassVar
from unicodedata import normalize

from pydantic import Field, PositiveInt

from upturn.envs import Environment, Teacher
from upturn.envs.problems import Problem, SourceOptions
from upturn.errors import InputError
from upturn.hashing import digest, seed_of
from upturn.notices import warn_once
from upturn.parts import import_member
from upturn.records import Split, Task, Verdict
from upturn.store.readers import DELIMITED_ENDINGS, unpacked_name
from upturn.store.sources import Row
from upturn.tasks import TaskSet, without_leaks

MIN_QUESTIONS = 30  # With fewer different ones, the tasks must differ in what the policy is not told.
BY_REWARD = "reward"  # Every task's reference.
TYPED_CELL = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d{1,17})?(e[+-]\d\d?)?|true|false", re.A)  # 007 is a name.
ALMOST_A_NUMBER = re.compile(r"\W{0,2}\d[\d\W]*")
Start = tuple[str, dict[str, Any], Split | None]  # A question, which may be blank, and the arguments of `reset`.


class ForeignEnvironment(SourceOptions, Environment):
    """A task's input has the `row` that `reset` is given, a `seed`, and perhaps what was `seen` after that reset."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    signals: ClassVar[frozenset[str] | None] = frozenset({"partial", "reward"})

    source: str | None = Field(None, min_length=1, description="a table whose rows are given to reset")
    count: PositiveInt = Field(1000, description="of tasks, if there is no source")
    success_at: float = Field(1.0, description="the reward from which an episode is a success")
    script: str | None = Field(None, description="module:function that solves a task, for the cold start")

    @abstractmethod
    def look(self, problems: Sequence[Problem], assets: Path) -> list[str]:
        """What `reset` says to each."""

    def from_starts(self, env: str, starts: Sequence[Start], assets: Path) -> TaskSet:
        """Their own splits are kept. Whichever held-out split they lack is taken from those for training."""
        given = {split for *_, split in starts}
        given, found = given if len(given) > 1 else set(), TaskSet([])
        problems = self._problems(starts, assets)
        tasks = [self._task(env, problem, problem.split if given else None, given, "reset") for problem in problems]
        return replace(found, tasks=without_leaks(tasks, found.dropped), own_test="test" in given)

    def from_rows(self, env: str, files: Mapping[str, list[Row]], starts: Sequence[Start], assets: Path) -> TaskSet:
        """`starts` has one for each row, in order."""
        problems = iter(self._problems(starts, assets))
        return self.imported(env, files, lambda row: next(problems))

    def verdict_on(self, reward: float) -> Verdict:
        if not math.isfinite(reward):
            raise ValueError(f"the reward is {reward}")
        success = reward >= self.success_at or math.isclose(reward, self.success_at)  # Ten times 0.1 is less than 1.
        share = max(reward, 0.0) / self.success_at if self.success_at > 0 else 0.0
        return Verdict(success, {"partial": 1.0 if success else share, "reward": reward})

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        if self.script is None:
            raise NotImplementedError("there is no teacher; set env.script, or sft.demonstrations to 0")
        return import_member(self.script, "env.script")(task)

    def check(self) -> None:
        if self.script and not callable(import_member(self.script, "env.script")):
            raise InputError(f"env.script is {self.script}, which should be a function of one task")

    def modules(self) -> list[str]:
        return [*super().modules(), *([self.script.partition(":")[0]] if self.script else [])]

    @property
    def has_teacher(self) -> bool:
        return self.script is not None

    def _problems(self, starts: Sequence[Start], assets: Path) -> list[Problem]:
        """A row that is repeated gets another seed each time. Tasks that open with the same words share a split."""
        repeats: Counter[str] = Counter()
        problems = []
        for question, row, split in starts:
            repeats[key := digest(question, row)] += 1
            given = {"row": row, "seed": seed_of(self.seed, key, repeats[key]) % 2**31}
            problems.append(Problem(question, BY_REWARD, given, split=split))
        if not _are_many(problems):
            problems = [
                replace(problem, question=self.joined(problem.question, seen), input={**problem.input, "seen": seen})
                for problem, seen in zip(problems, self.look(problems, assets), strict=True)
            ]
        if not _are_many(problems):
            return problems
        return [replace(problem, family=" ".join(problem.question.casefold().split())) for problem in problems]

    def joined(self, question: str, seen: str) -> str:
        return "\n".join(filter(None, [question, seen]))

    def request(self, task: Task, seen: str) -> str:
        """The user's first message, with what `reset` has said this time."""
        if (before := task.input.get("seen")) == seen:
            return task.question
        return self.joined(task.question.removesuffix(before or "").rstrip("\n") if before else task.question, seen)


def _are_many(problems: Sequence[Problem]) -> bool:
    return len({problem.question for problem in problems}) >= MIN_QUESTIONS


def typed_rows(files: Mapping[str, list[Row]]) -> list[dict[str, Any]]:
    """All rows as JSON values. A CSV file has only text, so there a column of numbers or truth values is converted."""
    typed = []
    for name, rows in files.items():
        ending = unpacked_name(Path(name)).suffix.lower()
        is_text = ending in (*DELIMITED_ENDINGS, ".txt")
        is_sheet = is_text or ending.startswith(".xls")
        cells = [{key: row.value(key) if is_sheet else cell for key, cell in row.cells.items()} for row in rows]
        for key in dict.fromkeys(key for row in cells for key in row) if is_text else ():
            _convert(key, rows, cells)
        typed += json.loads(json.dumps(cells, default=str), parse_constant=lambda _: None)
    return typed


def _convert(key: str, rows: list[Row], cells: list[dict[str, Any]]) -> None:
    texts = {n: normalize("NFKC", str(row[key])).strip().lower() for n, row in enumerate(cells) if row.get(key)}
    if not (words := [n for n, text in texts.items() if not TYPED_CELL.fullmatch(text)]):
        for n, text in texts.items():
            cells[n][key] = json.loads(text)
    elif 2 * sum(bool(ALMOST_A_NUMBER.fullmatch(text)) for text in texts.values()) > len(texts):
        first = words[0]
        warn_once(f"{rows[first].where}: {key} is {cells[first][key]!r:.40}, so that whole column is given as text")
