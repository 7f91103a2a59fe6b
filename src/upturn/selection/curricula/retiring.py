from collections.abc import Sequence
from typing import Any

from pydantic import Field, PrivateAttr

from upturn.hashing import fraction_of
from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula import Curriculum


class Retiring(Curriculum):
    """Go through the tasks in epochs, without those that have been mastered (RAPO). They return if too few are left."""

    mastered: float = Field(0.9, gt=0, le=1)  # The share of a group's episodes.

    _visits: dict[str, int] = PrivateAttr(default_factory=dict)
    _retired: set[str] = PrivateAttr(default_factory=set)

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        def key(task: Task) -> tuple[bool, int, float]:
            return task.id in self._retired, self._visits.get(task.id, 0), fraction_of(seed, step, draw, task.id)

        return sorted(tasks, key=key)[:count]

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            self._visits[group.task.id] = self._visits.get(group.task.id, 0) + 1
            if (rate := group.solve_rate) is not None:
                (self._retired.add if rate >= self.mastered else self._retired.discard)(group.task.id)

    def state(self) -> dict[str, Any]:
        return {"visits": dict(sorted(self._visits.items())), "retired": sorted(self._retired)}

    def restore(self, state: dict[str, Any]) -> None:
        self._visits, self._retired = dict(state["visits"]), set(state["retired"])
