"""Annotators: a pass of a model over the scored episodes, which adds a column or a reward. Critics also learn."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.credit import Advantages
from upturn.parts import Part
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context

# What an annotator may give that no other part needs: weights, which checkpoints keep beside those of the roles.
SIDE_MODELS = frozenset({"apprentice", "simulator", "verifier"})


class Annotator(Part):
    """It imports torch where it runs and not at the top, so that a recipe can be checked without it."""

    package: ClassVar[str] = __name__

    def prepare(self, context: "Context") -> None:
        """Make its models. It is called once, before `load`."""

    @abstractmethod
    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        """It must not change its state: a step that refills calls it several times."""

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        """From the groups that were selected. Returns the figures to log."""
        return {}

    def after_update(self, context: "Context") -> None:
        """Take note of the policy's new weights."""
