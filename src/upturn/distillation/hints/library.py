from typing import TYPE_CHECKING, ClassVar

from upturn.distillation.hints import Case, Hint
from upturn.libraries import Moment

if TYPE_CHECKING:
    from upturn.training.context import Context


class Advice(Hint):
    """What the recipe's library has for this turn (Skill-SD, ADRS)."""

    needs: ClassVar[frozenset[str]] = frozenset({"library"})

    def __call__(self, case: Case, context: "Context") -> str:
        library, turns = context.runner.library, case.episode.turns
        assert library
        moment = Moment(case.group.task, turns[: turns.index(case.turn)], case.episode.id, True)
        return "\n".join(filter(None, [library.standing(moment), library.timely(moment)]))
