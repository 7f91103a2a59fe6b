from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt, PrivateAttr

from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.horizons import Horizon

if TYPE_CHECKING:
    from upturn.training.context import Context


class LongestSuccess(Horizon):
    """The turns of the task's longest success so far, and a few more (DART)."""

    spare: NonNegativeInt = 1

    _longest: dict[str, int] = PrivateAttr(default_factory=dict)

    def turns(self, task: Task, step: int, most: int, context: "Context") -> int:
        return self._longest.get(task.id, most) + self.spare

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            # Given turns count, since they use up the limit too.
            if lengths := [len(group.whole(e).turns) for e in group.episodes if e.outcome == "success"]:
                self._longest[group.task.id] = max(*lengths, self._longest.get(group.task.id, 0))

    def state(self) -> dict[str, int]:
        return dict(sorted(self._longest.items()))

    def restore(self, state: dict[str, int]) -> None:
        self._longest = dict(state)
