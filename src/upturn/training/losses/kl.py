from typing import TYPE_CHECKING, ClassVar

from upturn.training.losses import MAX_LOG_RATIO, LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Kl(LossTerm):
    """Stay near the policy that RL started from: the k3 estimate of the KL divergence, as in GRPO."""

    needs: ClassVar[frozenset[str]] = frozenset({"reference"})

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        assert tokens.reference_logprobs is not None
        gap = (tokens.reference_logprobs - tokens.logprobs).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)
        estimate = gap.expm1() - gap
        # The ratio is 1 in value, but without it the gradient is that of the KL in the other direction. TRL has it too.
        return estimate * tokens.ratios(), {"kl": estimate}
