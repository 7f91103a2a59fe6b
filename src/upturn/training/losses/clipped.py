from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeFloat

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Clipped(LossTerm):
    """PPO's clipped policy gradient, with one ratio a token."""

    scales_with_advantage: ClassVar[bool] = True

    low: float = Field(0.2, ge=0, le=1)
    high: NonNegativeFloat = 0.2

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        ratio = tokens.ratios()
        free = -ratio * tokens.advantages
        bounded = -ratio.clamp(1 - self.low, 1 + self.high) * tokens.advantages
        return free.maximum(bounded), {"clip_share": (bounded > free).float()}
