from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Capped(LossTerm):
    """The ratio is a bounded weight, so a token beyond the bounds keeps its gradient (CISPO)."""

    scales_with_advantage: ClassVar[bool] = True

    floor: float = Field(0.0, ge=0, le=1)
    cap: float = Field(5.0, ge=1)

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        ratio = tokens.ratios().detach()
        weight = ratio.clamp(self.floor, self.cap)
        return -weight * tokens.advantages * tokens.logprobs, {"clip_share": (weight != ratio).float()}
