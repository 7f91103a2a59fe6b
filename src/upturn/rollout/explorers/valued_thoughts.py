from dataclasses import replace
from itertools import pairwise
from math import ceil
from statistics import fmean
from typing import ClassVar

from pydantic import Field

from upturn.engines.sampler import Sample
from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.script import Script
from upturn.rollout.speakers import lines_of
from upturn.settings import Name


class ValuedThoughts(Explorer):
    """The teacher's episode, in which a role thinks aloud only before the steps that matter most (Long-Short).

    A step's worth is how much it raises the success of `rl.group_size` continuations by the policy.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"forks", "teacher"})
    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    thinker: Name = "long"
    share: float = Field(0.5, gt=0, le=1)  # Of its thoughts, that stay.
    otherwise: str = Field("Go on.", min_length=1)

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        taught = await exploration.episode("teacher", speaker=Script())
        places = [place for place, turn in enumerate(taught.turns) if turn.role == self.thinker]
        size = exploration.size
        tried = await exploration.gather(exploration.fork(taught, p, f"{p}.{n}") for p in places for n in range(size))
        before = [fmean(e.outcome == "success" for e in tried[at : at + size]) for at in range(0, len(tried), size)]
        worth = [b - a for a, b in pairwise([*before, float(taught.outcome == "success")])]
        ranked = [place for _, place in sorted(zip(worth, places, strict=True), key=lambda pair: -pair[0])]
        lines = lines_of(taught.turns)
        for place in ranked[ceil(self.share * len(ranked)) :]:
            lines[place] = Sample(exploration.arena.renderer.write(self.otherwise))
        return [await exploration.retell("valued", lines), *(replace(own, aside=True) for own in (taught, *tried))]
