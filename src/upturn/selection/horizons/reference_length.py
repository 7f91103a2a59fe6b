from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from upturn.records import Task
from upturn.selection.horizons import Horizon

if TYPE_CHECKING:
    from upturn.training.context import Context


class ReferenceLength(Horizon):
    """A multiple of the turns that the environment's teacher takes. Where it fails, there is no limit (ActiveVLN)."""

    needs: ClassVar[frozenset[str]] = frozenset({"teacher"})

    multiple: float = Field(2.0, ge=1)

    def turns(self, task: Task, step: int, most: int, context: "Context") -> int:
        return int(self.multiple * len(context.taught(task)[1])) or most
