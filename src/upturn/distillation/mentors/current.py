from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from upturn.distillation.mentors import Mentor

if TYPE_CHECKING:
    from upturn.engines.policy import Policy
    from upturn.training.context import Context


class Current(Mentor):
    """The policy itself, which has something to teach only with hints."""

    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]:
        return nullcontext(context.policy)
