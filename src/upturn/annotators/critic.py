from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat

from upturn.annotators._values import ValueAnnotator

if TYPE_CHECKING:
    from upturn.training.context import Context


class Critic(ValueAnnotator):
    """Values from the policy's own network, with a second set of its trained weights and a head for each column."""

    gives: ClassVar[frozenset[str]] = frozenset({"token_values", "turn_values", "segment_values", "decision_values"})

    learning_rate: PositiveFloat | None = None  # None: rl.learning_rate.
    head_rate: PositiveFloat = 0.1

    def prepare(self, context: "Context") -> None:
        from upturn.training.critics.values import ModelValues

        self._values = ModelValues(sorted(self.gives & context.needs), self.learning_rate, self.head_rate, context)
