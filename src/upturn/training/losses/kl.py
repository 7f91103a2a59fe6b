from typing import TYPE_CHECKING, ClassVar, Literal

from upturn.training.losses import MAX_LOG_RATIO, LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor

MAX_K3 = 10.0


class Kl(LossTerm):
    """Stay near the policy that RL started from. Of the estimators, `weighted_k3`, `k2` and `k3+` have the gradient
    of KL(policy || start) on fresh samples. That of `k3` is of the other direction, and that of `k1` is 0 on average.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"reference"})

    estimator: Literal["weighted_k3", "k1", "k2", "k3", "k3+", "abs"] = "weighted_k3"

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        assert tokens.reference_logprobs is not None
        k1 = (tokens.logprobs - tokens.reference_logprobs).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO)
        k2, k3 = k1.square() / 2, (-k1).expm1() + k1
        estimates = {
            "weighted_k3": k3 * tokens.ratios(),  # As in TRL. The ratio is 1 in value, but it turns the gradient.
            "k1": k1,
            "k2": k2,
            "k3": k3.clamp(max=MAX_K3),
            "k3+": k3.clamp(max=MAX_K3).detach() + (k2 - k2.detach()),
            "abs": k1.abs(),
        }
        return estimates[self.estimator], {"kl": k3}
