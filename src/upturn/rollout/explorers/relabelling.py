from dataclasses import replace
from typing import ClassVar

from pydantic import PositiveInt

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.speakers import lines_of


class Relabelling(Explorer):
    """Where an episode's last turn failed, put in that of the success which the verifier likes best (muCode)."""

    needs: ClassVar[frozenset[str]] = frozenset({"verifier", "siblings"})
    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    at_most: PositiveInt = 3  # For one task.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        from upturn.training.verifier import margins

        episodes = await exploration.play(range(exploration.size))
        won, lost = ([e for e in episodes if e.outcome == outcome and e.turns] for outcome in ("success", "failure"))
        if not (won and lost):
            return episodes
        exploration.batching.rest()
        scores = margins(exploration.context.policy, won)
        best = won[scores.index(max(scores))].turns
        # A last reply may hand in what an earlier one wrote, so the environment has the last word.
        jobs = (
            exploration.retell(
                f"{n}.0", [*lines_of(e.turns[:-1], given=True), *lines_of(best[max(len(best) - 2, 0) :])]
            )
            for n, e in enumerate(lost[: self.at_most])
        )
        return [*episodes, *(replace(e, aside=e.outcome != "success") for e in await exploration.gather(jobs))]
