from dataclasses import replace
from typing import ClassVar

from pydantic import PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.speakers import lines_of


class Relabelling(Explorer):
    """Where an episode's last turn failed, put in the end of the success which the verifier likes best (muCode)."""

    needs: ClassVar[frozenset[str]] = frozenset({"verifier", "siblings"})
    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})
    runs_the_policy: ClassVar[bool] = True

    at_most: PositiveInt = 3  # For one task.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        from upturn.training.verifier import margins

        episodes = await exploration.play(range(exploration.size))
        won, lost = ([e for e in episodes if e.outcome == outcome and e.turns] for outcome in ("success", "failure"))
        if not (won and lost):
            return episodes
        exploration.batching.rest()
        scores = margins(exploration.context.policy, won)
        # A last reply may hand in what the one before it wrote, so both are taken.
        ending = lines_of(won[scores.index(max(scores))].turns[-2:])
        room = exploration.arena.limits.max_turns - len(ending)
        states = (lines_of(episode.turns[:-1][:room], given=True) for episode in lost[: self.at_most])
        jobs = (exploration.retell(f"{number}.0", [*lines, *ending]) for number, lines in enumerate(states))
        return [*episodes, *(replace(e, aside=e.outcome != "success") for e in await exploration.gather(jobs))]
