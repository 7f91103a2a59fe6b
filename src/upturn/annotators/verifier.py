from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import PrivateAttr

from upturn.annotators._side_model import SideModelTraining
from upturn.credit import Advantages
from upturn.estimates import sigmoid
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context
    from upturn.training.verifier import Verifier


class TrainedVerifier(SideModelTraining):
    """Trains a side model on the verdicts of each step. Evaluation has it pick the best of several samples."""

    gives: ClassVar[frozenset[str]] = frozenset({"verifier"})

    loss: Literal["labels", "pairs"] = "labels"  # pairs: Bradley-Terry, on the successes and failures of one task.
    weight: float = 0.0  # Of its probability of a success, as a reward. So it serves as a reward model.

    _verifier: "Verifier" = PrivateAttr()

    def prepare(self, context: "Context") -> None:
        from upturn.training.verifier import VERIFIER, Verifier

        self._verifier = Verifier(VERIFIER, context, self.learning_rate)

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        return [self._rewarded(group, context) for group in groups] if self.weight else list(groups)

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        judged = [[own.group.whole(e) for e in own.group.episodes if e.verdict] for own in groups]
        batches = self.batches(judged, context)
        taken = [figures for batch in batches if (figures := self._verifier.fit(batch, pairwise=self.loss == "pairs"))]
        return {key: fmean(figures[key] for figures in taken) for key in (taken[0] if taken else ())}

    def side_model(self) -> "Verifier":
        return self._verifier

    def _rewarded(self, group: ScoredGroup, context: "Context") -> ScoredGroup:
        from upturn.training.verifier import margins

        found = zip(group.episodes, margins(context.policy, [*map(group.whole, group.episodes)]), strict=True)
        rows = [[self.weight * sigmoid(m) if t is e.turns[-1] else 0.0 for t in e.turns] for e, m in found]
        return group.with_turn_reward("verifier", rows)
