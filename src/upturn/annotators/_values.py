"""What the annotators that give values have in common."""

from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from pydantic import PositiveFloat, PositiveInt, PrivateAttr

from upturn.annotators import Annotator
from upturn.credit import Advantages
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.critics.values import Values


class ValueAnnotator(Annotator):
    epochs: PositiveInt = 1
    mini_batches: PositiveInt = 4
    clip: PositiveFloat = 0.5  # How far a value may move towards its target in one RL step.

    _values: "Values" = PrivateAttr()

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        for name, column in self._values.read([episode for group in groups for episode in group.episodes]).items():
            groups = [group.with_column(name, column) for group in groups]
        return list(groups)

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        return self._values.fit(groups, self.epochs, self.mini_batches, self.clip, Random(context.seed("critic")))

    def save(self, folder: Path) -> None:
        self._values.save(folder)

    def load(self, folder: Path) -> None:
        self._values.load(folder)
