"""Updates: how a step's episodes become gradients."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.credit import Advantages, Credited
from upturn.parts import Part

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.trainer import Trainer


class Update(Part):
    package: ClassVar[str] = __name__
    trains: ClassVar[bool] = True
    resamples: ClassVar[bool] = False  # It trains on replies of its own, whoever wrote the step's.

    def prepare(self, context: "Context") -> None:
        """Make its models. It is called once, before `load`."""

    @abstractmethod
    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        """Call `trainer.train` once. Returns the episodes that it was given, and the figures to log."""
