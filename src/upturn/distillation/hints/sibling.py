from typing import TYPE_CHECKING, ClassVar

from upturn.distillation.hints import Case, Hint
from upturn.rollout.words import said_in

if TYPE_CHECKING:
    from upturn.training.context import Context


class Sibling(Hint):
    """The replies of another episode of the group that succeeded, without their reasoning (SDPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    def __call__(self, case: Case, context: "Context") -> str:
        won = [other for other in case.group.episodes if other.outcome == "success" and other.id != case.episode.id]
        return "\n".join(["A correct solution:", *map(said_in, won[0].turns)]) if won else ""
