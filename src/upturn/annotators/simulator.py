from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.annotators._imitating import Imitating
from upturn.models import Exchange
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class Simulator(Imitating):
    """Trains a side model to give a tool's results, on the records of each step's tasks (DiagGym)."""

    gives: ClassVar[frozenset[str]] = frozenset({"simulator"})
    needs: ClassVar[frozenset[str]] = frozenset({"simulation"})

    def exchanges(self, groups: Sequence[ScoredGroup], context: "Context") -> list[Exchange]:
        tasks = {group.task.id: group.task for group in groups}
        return [own for task in tasks.values() for own in context.runner.environment.simulation(task)]
