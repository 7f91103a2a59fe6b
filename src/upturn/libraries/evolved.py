from collections import defaultdict
from collections.abc import Sequence
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PrivateAttr

from upturn.credit import Advantages
from upturn.estimates import centred
from upturn.hashing import seed_of
from upturn.libraries import Library, Moment

if TYPE_CHECKING:
    from upturn.training.context import Context

Table = list[list[float]]  # [from][to] Weights. The last row is that of the first turn.


class Evolved(Library):
    """Each turn's prompt names a manner, drawn from a table of transitions. A population of tables is bred (EvoEmo).

    A training episode is dealt one of them by its id. Evaluation takes the fittest.
    """

    needs_fresh_episodes: ClassVar[bool] = True

    manners: list[str] = Field(["Be calm.", "Be warm.", "Be firm.", "Be brisk."], min_length=2)
    population: int = Field(6, ge=2, le=1000)
    survivors: float = Field(0.5, gt=0, lt=1)
    mutation: float = Field(0.25, ge=0, le=1)  # The chance that a child's row is drawn anew.

    _tables: list[Table] = PrivateAttr(default_factory=list)  # The fittest first.

    def prepare(self, context: "Context") -> None:
        rng = Random(seed_of(context.settings.seed, "tables"))
        self._tables = [[self._row(rng) for _ in range(len(self.manners) + 1)] for _ in range(self.population)]

    def timely(self, moment: Moment) -> str:
        if not self._tables:
            return ""
        table = self._tables[self._dealt(moment.episode) if moment.in_training else 0]
        rng, manner = Random(moment.task.id), -1
        for _ in range(len(moment.turns) + 1):
            (manner,) = rng.choices(range(len(self.manners)), table[manner])
        return self.manners[manner]

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        margins = defaultdict(list)
        for group in (credited.group for credited in groups):
            for episode, margin in zip(group.episodes, centred(group.rewards), strict=True):
                margins[self._dealt(episode.id)].append(margin)
        fitness = [fmean(margins[place] or [0.0]) for place in range(len(self._tables))]
        ranked = sorted(range(len(fitness)), key=lambda place: -fitness[place])
        parents = [self._tables[place] for place in ranked[: max(1, int(self.survivors * len(ranked)))]]
        rng = Random(context.seed("breeding"))
        self._tables = parents + [self._child(parents, rng) for _ in range(self.population - len(parents))]
        return {"best_margin": max(fitness)}

    def state(self) -> list[Table]:
        return self._tables

    def restore(self, state: Any) -> None:
        self._tables = list(state)

    def _dealt(self, episode: str) -> int:
        return seed_of(episode) % len(self._tables)

    def _child(self, parents: Sequence[Table], rng: Random) -> Table:
        rows = zip(*rng.choices(parents, k=2), strict=True)
        return [self._row(rng) if rng.random() < self.mutation else rng.choice(pair) for pair in rows]

    def _row(self, rng: Random) -> list[float]:
        return [rng.expovariate(1.0) for _ in self.manners]
