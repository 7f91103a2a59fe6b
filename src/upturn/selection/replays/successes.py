from collections import Counter
from collections.abc import Sequence
from random import Random
from typing import ClassVar, Literal

from pydantic import PositiveInt

from upturn.credit import Advantages
from upturn.scores import ScoredGroup
from upturn.selection.buffer import memories_of
from upturn.selection.replays import Replay


class Successes(Replay):
    """In a group that only fails, an earlier success at the task takes one episode's place (ARPO, DART, RAPO)."""

    keeps_credit: ClassVar[bool] = False

    capacity: PositiveInt = 1024
    per_task: PositiveInt = 8
    pick: Literal["random", "newest"] = "random"

    def before_credit(self, group: ScoredGroup, rng: Random) -> ScoredGroup:
        known = [memory for memory in self._buffer if memory.task.id == group.task.id]
        if group.solve_rate != 0 or not known:
            return group
        names = sorted(episode.id for episode in group.episodes)
        kept = rng.sample(names, max(len(names) - 1, 1))
        return group.only(kept).joined((known[-1] if self.pick == "newest" else rng.choice(known)).scored())

    def observe(self, groups: Sequence[Advantages]) -> None:
        self._buffer += [memory for memory in memories_of(groups) if memory.episode.outcome == "success"]
        kept, counts = [], Counter[str]()
        for memory in reversed(self._buffer):
            counts[memory.task.id] += 1
            if counts[memory.task.id] <= self.per_task:
                kept.append(memory)
        self._buffer[:] = reversed(kept[: self.capacity])
