from itertools import count
from typing import ClassVar

from pydantic import Field, PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class Expanding(Explorer):
    """After every turn with a signal, such as a failed attempt, a new group goes on from there (MURPHY, MAGRPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"forks", "siblings"})

    after: str  # A turn signal.
    width: int = Field(2, ge=2, le=64)  # Of each new group.
    depth: PositiveInt = 1  # How often on one path. There are up to `width ** depth` leaves for each first episode.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        episodes, numbers = await exploration.play(range(exploration.size)), count(exploration.size)
        for level in range(self.depth):
            ends = {e.id: [n for n, t in enumerate(e.turns[:-1], 1) if t.signals.get(self.after)] for e in episodes}
            places = [(e, ends[e.id][level]) for e in episodes if len(ends[e.id]) > level] * (self.width - 1)
            episodes += await exploration.gather(exploration.fork(*place, next(numbers)) for place in places)
        return episodes

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.after})
