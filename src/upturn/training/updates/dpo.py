from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat, PrivateAttr

from upturn.training.updates._pairs import Pair, PairUpdate, Scores

if TYPE_CHECKING:
    from torch import Tensor

    from upturn.training.context import Context
    from upturn.training.trl_preferences import TrlLoss


class Dpo(PairUpdate):
    """TRL's preference losses, on the policy's tokens of whole episodes or of single turns."""

    beta: PositiveFloat = 0.1
    kind: Literal["sigmoid", "sigmoid_norm", "hinge", "ipo", "nca_pair", "apo_zero", "apo_down"] = "sigmoid"
    likelihood: NonNegativeFloat = 0.0  # The weight of the better side's mean negative log-likelihood.
    discount: float | None = Field(None, gt=0, le=1)  # With one, earlier turns weigh more (DMPO).

    _loss: "TrlLoss" = PrivateAttr()

    def prepare(self, context: "Context") -> None:
        from upturn.training.trl_preferences import TrlLoss

        self._loss = TrlLoss(context.policy, self.beta, {self.kind: 1.0, "sft": self.likelihood})

    def loss(self, pairs: Sequence[Pair], now: Scores, before: Scores, context: "Context") -> "Tensor":
        import torch

        def rows(scores: Scores) -> list["Tensor"]:
            return [torch.cat([self.weight(t, len(side)) * own for t, own in enumerate(side)]) for side in scores]

        return self._loss(rows(now), rows(before))

    def weight(self, turn: int, turns: int) -> float:
        if (gamma := self.discount) is None:
            return 1.0
        return (
            (turns - turn) / turns if gamma == 1 else gamma**turn * (1 - gamma ** (turns - turn)) / (1 - gamma**turns)
        )
