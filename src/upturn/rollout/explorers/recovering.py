from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import Field, PositiveInt, field_validator

from upturn.engines.sampler import Sample
from upturn.parts import Nested
from upturn.records import Episode, common_length
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.explorers.uct_tree import UctTree
from upturn.rollout.speakers import lines_of

REFLECTIONS = ["That was a mistake.", "This is the wrong way.", "I need to go back."]


class Recovering(Explorer):
    """Splice a failure, up to its first mistake, to a reflection and the rest of its nearest success (Agent-R).

    The mistake is the first failed call after the two part, or else the first turn. A splice must succeed when played.
    """

    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    search: Annotated[Explorer, Nested(Explorer)] = UctTree()
    reflections: list[str] = Field(REFLECTIONS, min_length=1)
    at_most: PositiveInt = 3  # For one task.

    @field_validator("search")
    @classmethod
    def _only_plays(cls, search: Explorer) -> Explorer:
        hooks = ("groups", "prepare", "tasks", "observe")
        if any(getattr(type(search), name) is not getattr(Explorer, name) for name in hooks):
            raise ValueError("it must play one group and keep no state, as the trees and `independent` do")
        return search

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        episodes, splices = await self.search(exploration), []
        said = {episode.id: [turn.sampled_ids for turn in episode.turns] for episode in episodes}
        won = [episode for episode in episodes if episode.outcome == "success"]
        for bad in (episode for episode in episodes if won and episode.outcome == "failure"):
            good = max(won, key=lambda other: common_length(said[bad.id], said[other.id]))
            shared = common_length(said[bad.id], said[good.id])
            after = range(shared, len(bad.turns) - 1)  # After its last turn there is nothing to recover.
            if after and shared < len(good.turns):
                mistake = next((number for number in after if bad.turns[number].failed), shared)
                reflection = exploration.arena.renderer.encode(f"{exploration.rng.choice(self.reflections)}\n")
                first, *rest = lines_of(good.turns[shared:])
                wrong = lines_of(bad.turns[: mistake + 1], given=True)
                splices.append([*wrong, Sample(reflection + first.ids), *rest])
        jobs = (exploration.retell(f"{n}.0", lines) for n, lines in enumerate(splices[: self.at_most]))
        return [*episodes, *(replace(e, aside=e.outcome != "success") for e in await exploration.gather(jobs))]
