from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeFloat

from upturn.training.losses import LossTerm, Ratio, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Clipped(LossTerm):
    """PPO's clipped policy gradient."""

    scales_with_advantage: ClassVar[bool] = True

    low: float = Field(0.2, ge=0, le=1)
    high: NonNegativeFloat = 0.2
    dual: float | None = Field(None, gt=1)  # Where the advantage is negative, a ratio above this has no gradient.
    ratio: Ratio = "token"

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        ratio = tokens.ratios(self.ratio)
        free = -ratio * tokens.advantages
        loss = free.maximum(-ratio.clamp(1 - self.low, 1 + self.high) * tokens.advantages)
        if self.dual:
            loss = loss.minimum(-self.dual * tokens.advantages).where(tokens.advantages < 0, loss)
        return loss, {"clip_share": (loss != free).float()}
