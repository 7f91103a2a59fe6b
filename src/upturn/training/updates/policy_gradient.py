from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING

from upturn.credit import Advantages, Credited
from upturn.training.batches import shuffled_batches
from upturn.training.updates._epochs import EpochUpdate

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.trainer import Trainer


class PolicyGradient(EpochUpdate):
    """Go over the step's episodes, with an optimizer step for each mini-batch."""

    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        members = self._episodes(groups, context)
        rng = Random(context.seed("mini-batches"))
        metrics = trainer.train([shuffled_batches(members, self.mini_batches, rng) for _ in range(self.epochs)])
        return [entry for own in members for entry in own], metrics
