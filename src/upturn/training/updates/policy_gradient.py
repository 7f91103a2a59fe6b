from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING

from pydantic import NonNegativeInt, PositiveInt

from upturn.credit import Advantages, Credited, credited_episodes
from upturn.training.batches import shuffled_batches
from upturn.training.updates import Update

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.trainer import Trainer


class PolicyGradient(Update):
    """Go over the step's episodes, with an optimizer step for each mini-batch."""

    epochs: PositiveInt = 1
    mini_batches: PositiveInt = 1
    idle_steps: NonNegativeInt = 0  # At the start, in which only a critic learns.

    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        members = [credited_episodes([group]) for group in groups] if context.policy.version >= self.idle_steps else []
        rng = Random(context.seed("mini-batches"))
        metrics = trainer.train([shuffled_batches(members, self.mini_batches, rng) for _ in range(self.epochs)])
        return [entry for own in members for entry in own], metrics
