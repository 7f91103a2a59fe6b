from typing import ClassVar

from upturn.annotators.belief_gain import beliefs_of
from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class InformativeTree(Explorer):
    """Fork each first episode where a result changed the belief in the right answer most (SIGHT).

    After a gain it simply branches. After none it is told to reflect, and after a repeated result not to repeat.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"forks", "siblings", "teacher"})
    runs_the_policy: ClassVar[bool] = True

    gain: float = 0.1  # Of the answer's mean log-probability.
    reflect: str = "That did not help. Think again."
    repeated: str = "You have seen that already. Try something else."

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        firsts = await exploration.play(range(-(-exploration.size // 2)))
        exploration.batching.rest()
        beliefs = beliefs_of([(exploration.task, firsts)], exploration.context)
        chosen = enumerate(firsts[: exploration.size - len(firsts)], len(firsts))
        forks = []
        for number, episode in chosen:
            levels = [beliefs.get(turn.id, 0.0) for turn in episode.turns]
            turn = max(range(1, len(levels)), key=lambda t: abs(levels[t] - levels[t - 1]), default=0)
            nudge = self.reflect if turn and levels[turn] - levels[turn - 1] < self.gain else ""
            seen = [own.observation for own in episode.turns[:-1]]
            if again := next((t for t, shown in enumerate(seen, 1) if shown and shown in seen[: t - 1]), None):
                turn, nudge = again, self.repeated
            forks.append(exploration.fork(episode, turn, number, nudge=nudge))
        return [*firsts, *await exploration.gather(forks)]
