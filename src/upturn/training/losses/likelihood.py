from typing import TYPE_CHECKING, ClassVar

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Likelihood(LossTerm):
    """The log-probability times the advantage, with no ratio: REINFORCE, or cloning where every advantage is 1."""

    scales_with_advantage: ClassVar[bool] = True
    is_on_policy: ClassVar[bool] = False

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        return -tokens.advantages * tokens.logprobs, {}
