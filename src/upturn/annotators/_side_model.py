"""What the annotators that train a side model have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, TypeVar

from pydantic import PositiveFloat, PositiveInt

from upturn.annotators import Annotator
from upturn.training.batches import shuffled_batches

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.critics.learner import SideModel

T = TypeVar("T")


class SideModelTraining(Annotator):
    """The one thing that it `gives` is its side model, which checkpoints keep under that name."""

    learning_rate: PositiveFloat | None = None  # None: rl.learning_rate.
    mini_batches: PositiveInt = 1

    @abstractmethod
    def side_model(self) -> "SideModel":
        """It exists once `prepare` has run."""

    def batches(self, examples: Sequence[T], context: "Context") -> list[list[T]]:
        return shuffled_batches([[own] for own in examples], self.mini_batches, Random(context.seed(*self.gives)))

    def save(self, folder: Path) -> None:
        self.side_model().save(folder)

    def load(self, folder: Path) -> None:
        self.side_model().load(folder)
