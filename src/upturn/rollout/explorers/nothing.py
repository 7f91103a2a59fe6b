from collections.abc import Sequence

from upturn.records import Task
from upturn.rollout.explorers import Explorer


class Nothing(Explorer):
    """Play no episode, for a phase that trains on what its replay holds."""

    def tasks(self, training: Sequence[Task]) -> Sequence[Task]:
        return []
