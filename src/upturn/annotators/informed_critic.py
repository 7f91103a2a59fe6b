from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat, PositiveInt, PrivateAttr

from upturn.annotators import Annotator
from upturn.credit import Advantages
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.critics.preferences import Preferences


class InformedCritic(Annotator):
    """A score for each turn, from a critic that sees the reference and learns to rank a task's episodes (SWEET-RL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})
    gives: ClassVar[frozenset[str]] = frozenset({"turn_scores"})

    beta: PositiveFloat = 0.1
    learning_rate: PositiveFloat | None = None  # None: rl.learning_rate.
    shown_chars: PositiveInt = 1000  # Of the reference.

    _critic: "Preferences" = PrivateAttr()

    def prepare(self, context: "Context") -> None:
        from upturn.training.critics.preferences import Preferences

        self._critic = Preferences(context, self.learning_rate, self.shown_chars)

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        scores = self._critic.read(groups)
        return [group.with_column("turn_scores", scores) for group in groups]

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        return self._critic.fit([credited.group.only(credited.by_episode) for credited in groups], self.beta)

    def save(self, folder: Path) -> None:
        self._critic.save(folder)

    def load(self, folder: Path) -> None:
        self._critic.load(folder)
