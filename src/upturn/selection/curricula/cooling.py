from collections import Counter
from collections.abc import Sequence
from math import exp
from typing import Any

from pydantic import PositiveInt, PrivateAttr

from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula import Curriculum
from upturn.selection.curricula._sampling import drawn


class Cooling(Curriculum):
    """A task whose groups keep failing is drawn with the weight exp(-failures), and later dropped (MobileRL).

    A success resets it. An epoch is as many groups as the task's environment has tasks.
    """

    patience: PositiveInt = 2  # Groups in a row with no success, after which it cools.
    epochs: PositiveInt = 3  # For which it cools.

    _groups: Counter[str] = PrivateAttr(default_factory=Counter)  # So far, by environment.
    _failures: dict[str, int] = PrivateAttr(default_factory=dict)
    _since: dict[str, int] = PrivateAttr(default_factory=dict)  # The count of groups at which it began to cool.

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        sizes = Counter(task.env for task in tasks)
        return drawn(tasks, count, lambda task: self.weight(task, sizes[task.env]), seed, "cooling", step, draw)

    def weight(self, task: Task, tasks: int) -> float:
        if task.id not in self._since:
            return 1.0
        is_over = self._groups[task.env] - self._since[task.id] >= self.epochs * tasks
        return 0.0 if is_over else exp(-self._failures[task.id])

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        self._groups.update(group.task.env for group in groups)
        for group in groups:
            name = group.task.id
            if group.solve_rate == 0:
                self._failures[name] = self._failures.get(name, 0) + 1
                if self._failures[name] == self.patience:
                    self._since[name] = self._groups[group.task.env]
            elif group.solve_rate:
                self._failures.pop(name, None)
                self._since.pop(name, None)

    def state(self) -> dict[str, Any]:
        tables = {"groups": self._groups, "failures": self._failures, "since": self._since}
        return {name: dict(sorted(table.items())) for name, table in tables.items()}

    def restore(self, state: dict[str, Any]) -> None:
        self._groups = Counter(state["groups"])
        self._failures, self._since = dict(state["failures"]), dict(state["since"])
