"""From problems, be they read or synthesised, to tasks in their splits."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic import Field, NonNegativeInt

from upturn.errors import InputError
from upturn.hashing import digest
from upturn.parts import Options
from upturn.records import Split, Task
from upturn.store.sources import Fields, Row, read_source
from upturn.tasks import TaskSet, split_by_hash, without_leaks


@dataclass(frozen=True)
class Problem:
    question: str
    reference: Any
    input: Mapping[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    family: str = ""  # Problems with the same one share a split. By default, the question and the input decide.
    split: Split | None = None  # None: the row's own, or else by a hash of the family.


class Unusable(Exception):
    """A row makes no task. The message is the reason under which it is counted, so it names no row."""


class SourceOptions(Options):
    """The options of every environment that reads or synthesises problems. Put it before `Environment` in the bases."""

    source: str | None = Field(None, min_length=1, description="your own data; null uses the embedded default")
    columns: dict[str, str] = Field({}, description="where your names are unusual, such as {question: Frage}")
    seed: NonNegativeInt = Field(0, description="of synthesis")
    validation_share: float = Field(0.15, gt=0, lt=0.5)
    test_share: float = Field(0.2, gt=0, lt=0.5)

    def synthesised(self, env: str, problems: Iterable[Problem], dropped: Counter[str] | None = None) -> TaskSet:
        dropped = Counter() if dropped is None else dropped
        tasks = [self._task(env, problem, problem.split, set(), "synthesis") for problem in problems]
        return TaskSet(without_leaks(tasks, dropped), dropped)

    def read_rows(self, fields: Fields, source: str | None = None) -> dict[str, list[Row]]:
        """Of `source`, which is `env.source` unless another is given."""
        return read_source(source or self.source or "", fields, self.columns)

    def imported(self, env: str, files: Mapping[str, list[Row]], convert: Callable[[Row], Problem]) -> TaskSet:
        """The source's own splits are kept. Whichever held-out split it lacks is taken from its training rows."""
        found, first_fault = TaskSet([]), ""
        problems: dict[str, list[tuple[Problem, Split | None] | None]] = {file: [] for file in files}
        for file, rows in files.items():
            for row in rows:
                try:
                    problem = convert(row)
                    problems[file].append((problem, problem.split or row.split))
                except Unusable as reason:
                    found.dropped[str(reason)] += 1
                    first_fault = first_fault or f"{row.where}: {reason}"
                    problems[file].append(None)
        given = {entry[1] for entries in problems.values() for entry in entries if entry}
        if not given:
            raise InputError(f"no row can be used; the first is {first_fault}")
        if len(given) == 1:  # One label for all rows splits nothing.
            given = set()
        for file, entries in problems.items():
            found.files[file] = [e and self._task(env, e[0], e[1] if given else None, given, file) for e in entries]
        found.tasks = without_leaks((task for rows in found.files.values() for task in rows if task), found.dropped)
        found.own_test = "test" in given
        return found

    def _task(self, env: str, problem: Problem, split: Split | None, given: set[Split | None], origin: str) -> Task:
        family = digest(problem.family or [" ".join(problem.question.casefold().split()), problem.input])
        if split is None:
            split = split_by_hash(family, self.validation_share, self.test_share)
        elif split == "train" and given:
            shares = {"validation": self.validation_share, "test": self.test_share}
            split = split_by_hash(family, *(0.0 if name in given else share for name, share in shares.items()))
        return Task(env, split, problem.question, problem.input, problem.reference, family, problem.tags, origin)
