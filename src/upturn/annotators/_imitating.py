"""What the annotators that fine-tune a side model on requests and their replies have in common."""

from abc import abstractmethod
from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING

from pydantic import PrivateAttr

from upturn.annotators._side_model import SideModelTraining
from upturn.credit import Advantages
from upturn.models import Exchange
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.imitator import Imitator


class Imitating(SideModelTraining):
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
        batches = self.batches(exchanges, context)
        losses = [figures["loss"] for batch in batches if (figures := self._imitator.fit(batch))]
        return {"requests": len(exchanges)} | ({"loss": fmean(losses)} if losses else {})

    def side_model(self) -> "Imitator":
        return self._imitator
