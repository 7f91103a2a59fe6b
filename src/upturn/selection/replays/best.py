from collections.abc import Sequence
from math import ceil
from random import Random

from pydantic import Field

from upturn.credit import Advantages
from upturn.selection.buffer import Memory, memories_of
from upturn.selection.replays import Replay


class Best(Replay):
    """Keep each step's episodes of highest advantage, and add the best of those to later steps (MobileRL).

    One that has been replayed is let go. Otherwise the same few would come back at every step.
    """

    stored: float = Field(0.25, gt=0, le=1)  # The share of a step's episodes, of which the positive ones are kept.
    share: float = Field(0.25, gt=0, le=10)  # The most that is added, as a share of the fresh episodes.

    def after_credit(self, groups: Sequence[Advantages], rng: Random) -> list[Advantages]:
        count = ceil(self.share * sum(len(credited.episodes) for credited in groups))
        chosen = sorted(self._buffer, key=_rank)[:count]
        names = {memory.episode.id for memory in chosen}
        self._buffer[:] = [memory for memory in self._buffer if memory.episode.id not in names]
        return [memory.advantages() for memory in chosen]

    def observe(self, groups: Sequence[Advantages]) -> None:
        fresh = sorted(memories_of(groups), key=_rank)
        self._buffer += [memory for memory in fresh[: ceil(self.stored * len(fresh))] if _rank(memory)[0] < 0]
        del self._buffer[: -self.capacity]


def _rank(memory: Memory) -> tuple[float, str]:
    return -memory.advantages().mean_of(memory.episode), memory.episode.id
