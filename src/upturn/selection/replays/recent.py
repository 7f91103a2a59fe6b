from collections.abc import Sequence
from random import Random

from pydantic import PositiveInt

from upturn.credit import Advantages
from upturn.selection.buffer import memories_of
from upturn.selection.replays import Replay


class Recent(Replay):
    """Add a random draw from the latest episodes that had credit (TTI)."""

    episodes: PositiveInt = 16  # In each step.

    def after_credit(self, groups: Sequence[Advantages], rng: Random) -> list[Advantages]:
        return [memory.advantages() for memory in rng.sample(self._buffer, min(self.episodes, len(self._buffer)))]

    def observe(self, groups: Sequence[Advantages]) -> None:
        self._buffer += memories_of([credited for credited in groups if credited.informative])
        del self._buffer[: -self.capacity]
