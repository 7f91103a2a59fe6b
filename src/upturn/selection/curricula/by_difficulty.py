from collections.abc import Sequence
from math import exp
from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, PrivateAttr

from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula import Curriculum
from upturn.selection.curricula._sampling import drawn


class ByDifficulty(Curriculum):
    """Prefer the tasks whose solve rate is near an aim, which may move as training goes on.

    A task that has not been played has the rate of those with the same tags, and with none of them, the aim itself.
    """

    aim: float = Field(0.5, ge=0, le=1)
    final_aim: float | None = Field(None, ge=0, le=1)  # Reached in a straight line after `steps`.
    steps: PositiveInt = 42
    width: PositiveFloat = 0.25  # Of the bell around the aim.
    floor: PositiveFloat = 0.02  # Added to every weight, so that a wrong rate can be corrected.
    memory: float = Field(0.7, ge=0, lt=1)  # The share of a rate that survives each new group.

    _rates: dict[str, float] = PrivateAttr(default_factory=dict)  # By task, and by kind.

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        aim = self.aim if self.final_aim is None else self.aim + (self.final_aim - self.aim) * min(step / self.steps, 1)

        def weight(task: Task) -> float:
            rate = self._rates.get(task.id, self._rates.get(_kind(task), aim))
            return exp(-(((rate - aim) / self.width) ** 2) / 2) + self.floor

        return drawn(tasks, count, weight, seed, "difficulty", step, draw)

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            if (rate := group.solve_rate) is None:
                continue
            for name in (group.task.id, _kind(group.task)):
                self._rates[name] = self.memory * self._rates.get(name, rate) + (1 - self.memory) * rate

    def state(self) -> dict[str, Any]:
        return dict(sorted(self._rates.items()))

    def restore(self, state: dict[str, Any]) -> None:
        self._rates = dict(state)


def _kind(task: Task) -> str:
    return " ".join(["tags:", *task.tags])
