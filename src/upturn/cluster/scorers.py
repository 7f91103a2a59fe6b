"""Rewards on actors. A group is never divided."""

import asyncio
from collections.abc import Sequence

from upturn.cluster.actors import Team, user_job
from upturn.recipes import recipes_of
from upturn.records import Group
from upturn.rewards import Scored, scored
from upturn.settings import Settings
from upturn.threads import run_to_end


class RayScorers:
    def __init__(self, settings: Settings) -> None:
        self.team = Team(settings.ray, user_job("a scorer", _Scorer, settings), settings.ray.scorers)

    def __call__(self, groups: Sequence[Group], phase: int) -> list[Scored]:
        size = -(-len(groups) // self.team.count)
        shares = [groups[first : first + size] for first in range(0, len(groups), size or 1)]

        async def together() -> list[Scored]:
            return await asyncio.gather(*(self.team.ask(n, "score", own, phase) for n, own in enumerate(shares)))

        return run_to_end(together())

    def close(self) -> None:
        self.team.close()


class _Scorer:
    def __init__(self, settings: Settings) -> None:
        self.recipes = recipes_of(settings)

    def score(self, groups: Sequence[Group], phase: int) -> Scored:
        return scored(groups, self.recipes[phase].rewards)
