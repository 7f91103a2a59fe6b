from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from random import Random
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, PrivateAttr

from upturn.credit import Advantages, Credited
from upturn.records import Turn
from upturn.selection.buffer import Buffer, memories_of
from upturn.training.updates import Update

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.critics.twins import Twins
    from upturn.training.trainer import Trainer


class OffPolicy(Update):
    """Episodes only fill a buffer, on which Q and V are fitted. The policy learns from new replies at stored states,
    by how far Q puts each above V (ArCHer).
    """

    needs: ClassVar[frozenset[str]] = frozenset({"immediate_rewards", "one_policy"})
    resamples: ClassVar[bool] = True

    capacity: PositiveInt = 2000  # Episodes.
    batch: PositiveInt = 12  # Episodes, with all their turns.
    critic_steps: PositiveInt = 4
    idle_steps: NonNegativeInt = 2  # At the start, in which only the critic learns.
    discount: float = Field(0.95, ge=0, le=1)
    target_rate: float = Field(0.1, gt=0, le=1)
    learning_rate: PositiveFloat | None = None  # The critic's. None: rl.learning_rate.
    head_rate: PositiveFloat = 0.1

    _buffer: Buffer = PrivateAttr(default_factory=Buffer)
    _critic: "Twins" = PrivateAttr()

    def prepare(self, context: "Context") -> None:
        from upturn.training.critics.twins import Twins

        self._critic = Twins(self.learning_rate, self.head_rate, context)

    def __call__(
        self, groups: Sequence[Advantages], trainer: "Trainer", context: "Context"
    ) -> tuple[list[Credited], dict[str, float]]:
        known = {memory.episode.id for memory in self._buffer}
        self._buffer += [memory for memory in memories_of(groups) if memory.episode.id not in known]
        del self._buffer[: -self.capacity]
        if not self._buffer:
            return [], trainer.step([])
        losses = []
        for number in range(self.critic_steps):
            drawn, fresh = self._draw(f"critic{number}", context)
            stored = [entry.episode.turns for entry in drawn]
            rewards = [[fmean(r) if isinstance(r, tuple) else r or 0.0 for r in entry.advantages] for entry in drawn]
            losses.append(
                self._critic.fit(stored, self._critic.goals(stored, rewards, fresh, self.discount), self.target_rate)
            )
        episodes = []
        if context.policy.version >= self.idle_steps:
            drawn, fresh = self._draw("actor", context)
            for entry, turns, values in zip(drawn, fresh, self._critic.advantages(fresh), strict=True):
                episodes.append(Credited(replace(entry.episode, id=turns[0].id, turns=tuple(turns)), values))
        return episodes, trainer.step(episodes) | {"critic/loss": fmean(losses), "critic/buffer": len(self._buffer)}

    def _draw(self, label: str, context: "Context") -> tuple[list[Credited], list[list[Turn]]]:
        drawn = Random(context.seed(label)).sample(self._buffer, min(self.batch, len(self._buffer)))
        replies = iter(context.resampled([turn for memory in drawn for turn in memory.episode.turns], label))
        return [memory.credited for memory in drawn], [list(islice(replies, len(m.episode.turns))) for m in drawn]

    def save(self, folder: Path) -> None:
        self._critic.save(folder)
        self._buffer.save(folder / "buffer")

    def load(self, folder: Path) -> None:
        self._critic.load(folder)
        self._buffer.load(folder / "buffer")
