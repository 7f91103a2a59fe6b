from typing import TYPE_CHECKING

from upturn.distillation.hints import Case, Hint
from upturn.images import Image
from upturn.rollout.words import seen_in, shown_in

if TYPE_CHECKING:
    from upturn.training.context import Context


class NextResult(Hint):
    """What came of the turn, or of the one that took its place (GHD)."""

    def __call__(self, case: Case, context: "Context") -> str:
        seen = seen_in(case.correction or case.turn)
        return f"Your reply will bring this: {seen}" if seen or self.images(case) else ""

    def images(self, case: Case) -> tuple[Image, ...]:
        return shown_in(case.correction or case.turn)
