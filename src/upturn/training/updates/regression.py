from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import PositiveFloat

from upturn.training.updates._pairs import Pair, PairUpdate, Scores

if TYPE_CHECKING:
    from torch import Tensor

    from upturn.training.context import Context


class Regression(PairUpdate):
    """Fit the difference of two replies' log-ratios to that of their advantages, by least squares (REFUEL)."""

    takes_ties: ClassVar[bool] = True

    of: Literal["episode", "turn"] = "turn"
    eta: PositiveFloat = 1.0

    @property
    def is_against_reference(self) -> bool:
        return False

    def loss(self, pairs: Sequence[Pair], now: Scores, before: Scores, context: "Context") -> "Tensor":
        import torch

        ratios = torch.stack([(torch.cat(new) - torch.cat(old)).sum() for new, old in zip(now, before, strict=True)])
        better, worse = ratios.chunk(2)
        return (better - worse - self.eta * better.new_tensor([a.worth - b.worth for a, b in pairs])).square().mean()
