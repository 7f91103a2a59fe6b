import json
from typing import TYPE_CHECKING

from upturn.distillation.hints import Case, Hint

if TYPE_CHECKING:
    from upturn.training.context import Context


class Reference(Hint):
    """The task's reference."""

    def __call__(self, case: Case, context: "Context") -> str:
        if (reference := case.group.task.reference) is None:
            return ""
        return f"Reference: {reference if isinstance(reference, str) else json.dumps(reference, ensure_ascii=False)}"
