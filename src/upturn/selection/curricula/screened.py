from collections.abc import Sequence
from typing import Any

from pydantic import PositiveInt, PrivateAttr

from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula import Curriculum
from upturn.selection.curricula._sampling import drawn


class Screened(Curriculum):
    """Try new tasks until enough have been solved at least once, and from then on train on those alone (ARPO)."""

    tasks: PositiveInt = 128  # Of each member of a mixture.

    _solved: dict[str, bool] = PrivateAttr(default_factory=dict)  # Of those tried.

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        verdicts = [self._solved.get(task.id) for task in tasks]
        screening = verdicts.count(True) < self.tasks and None in verdicts

        def weight(task: Task) -> float:
            return float(task.id not in self._solved if screening else self._solved.get(task.id, False))

        return drawn(tasks, count, weight, seed, "screened", step, draw)

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            if (rate := group.solve_rate) is not None:
                self._solved[group.task.id] = self._solved.get(group.task.id, False) or rate > 0

    def state(self) -> dict[str, Any]:
        return dict(sorted(self._solved.items()))

    def restore(self, state: dict[str, Any]) -> None:
        self._solved = dict(state)
