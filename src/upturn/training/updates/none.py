from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.credit import Advantages, Credited
from upturn.training.updates import Update

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.trainer import Trainer


class NoUpdate(Update):
    """The policy stays as it is. A library or a side model can still learn."""

    trains: ClassVar[bool] = False

    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        return [], trainer.step([])
