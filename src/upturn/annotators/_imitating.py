"""What the annotators that fine-tune a side model on requests and their replies have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt, PrivateAttr

from upturn.annotators import Annotator
from upturn.credit import Advantages
from upturn.models import Exchange
from upturn.scores import ScoredGroup
from upturn.training.batches import shuffled_batches

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.imitator import Imitator


class Imitating(Annotator):
    """The one thing that it `gives` is its side model, which checkpoints keep under that name."""

    learning_rate: PositiveFloat | None = None  # None: rl.learning_rate.
    mini_batches: PositiveInt = 1

    _imitator: "Imitator" = PrivateAttr()

    @abstractmethod
    def exchanges(self, groups: Sequence[ScoredGroup], context: "Context") -> list[Exchange]:
        """What to learn from in this step, in an order that depends on nothing but their content."""

    def prepare(self, context: "Context") -> None:
        from upturn.training.imitator import Imitator

        self._imitator = Imitator(min(self.gives), context, self.learning_rate)

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        return list(groups)

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        exchanges = self.exchanges([own.group for own in groups], context)
        batches = shuffled_batches([[own] for own in exchanges], self.mini_batches, Random(context.seed(*self.gives)))
        losses = [figures["loss"] for batch in batches if (figures := self._imitator.fit(batch))]
        return {"requests": len(exchanges)} | ({"loss": fmean(losses)} if losses else {})

    def save(self, folder: Path) -> None:
        self._imitator.save(folder)

    def load(self, folder: Path) -> None:
        self._imitator.load(folder)
