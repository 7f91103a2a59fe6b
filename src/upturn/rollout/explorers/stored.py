from typing import ClassVar

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._recorded import Recorded


class Stored(Recorded):
    """Offline training: a task's group is drawn from its recorded episodes, and nothing is played."""

    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await self.recorded(exploration, exploration.size)
