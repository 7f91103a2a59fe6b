from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from upturn.annotators._values import ValueAnnotator

if TYPE_CHECKING:
    from upturn.training.context import Context


class SmallCritic(ValueAnnotator):
    """A value for each turn from a small network of its own, which costs next to nothing (Odysseus)."""

    gives: ClassVar[frozenset[str]] = frozenset({"turn_values"})

    epochs: PositiveInt = 4
    window: PositiveInt = 48  # The tokens at the end of the prompt that it sees.
    width: int = Field(64, ge=1, le=4096)
    learning_rate: PositiveFloat = 0.02

    def prepare(self, context: "Context") -> None:
        from upturn.training.critics.small import SmallValues

        self._values = SmallValues(self.window, self.width, self.learning_rate, context)
