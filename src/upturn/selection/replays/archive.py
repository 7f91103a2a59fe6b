from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from pydantic import NonNegativeInt, PositiveInt

from upturn.credit import Advantages, Credited
from upturn.selection.buffer import memories_of
from upturn.selection.replays import Replay


class Archive(Replay):
    """Keep a few successes of every task, for a later phase to clone (Entropulse). Each has an advantage of 1."""

    capacity: PositiveInt = 2000
    per_task: PositiveInt = 2  # The first ones, from when the policy was more varied.
    draw: NonNegativeInt = 0  # In each step.

    def after_credit(self, groups: Sequence[Advantages], rng: Random) -> list[Advantages]:
        return [memory.advantages() for memory in rng.sample(self._buffer, min(self.draw, len(self._buffer)))]

    def observe(self, groups: Sequence[Advantages]) -> None:
        held = Counter(memory.task.id for memory in self._buffer)
        for memory in memories_of(groups):
            episode = memory.episode
            if episode.outcome == "success" and not episode.hint and held[memory.task.id] < self.per_task:
                held[memory.task.id] += 1
                turns = tuple(replace(t, policy_version=None, logprobs=None, temperature=1.0) for t in episode.turns)
                cloned = Credited(replace(episode, turns=turns), (1.0,) * len(turns))
                self._buffer.append(replace(memory, credited=cloned))
        del self._buffer[: -self.capacity]

    @property
    def gives(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({"written_turns"} if self.draw else ())
