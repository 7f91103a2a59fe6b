from typing import TYPE_CHECKING

from upturn.distillation.hints import Case, Hint
from upturn.rollout.agents._words import seen_in

if TYPE_CHECKING:
    from upturn.training.context import Context


class NextResult(Hint):
    """What came of the turn, or of the one that took its place (GHD)."""

    def __call__(self, case: Case, context: "Context") -> str:
        seen = seen_in(case.correction or case.turn)
        return seen and f"Your reply will bring this: {seen}"
