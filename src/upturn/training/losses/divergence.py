from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor

LEAST_REST = 1e-7


class Divergence(LossTerm):
    """Between the policy's and the teacher's distributions, over the top tokens and one bucket for the rest (SDPO)."""

    needs: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs", "teacher_top"})
    is_on_policy: ClassVar[bool] = False

    # 1 is KL(policy || teacher), 0 is KL(teacher || policy), and between them it is a Jensen-Shannon divergence.
    alpha: float = Field(0.5, ge=0, le=1)
    cap: float = Field(2.0, ge=1)  # On the importance ratio, which is a weight.

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        assert tokens.top is not None and tokens.teacher_top is not None
        own, taught, alpha = _with_rest(tokens.top), _with_rest(tokens.teacher_top), self.alpha
        if alpha in (0, 1):
            divergence = _kl(own, taught) if alpha else _kl(taught, own)
        else:
            mixed = (own + own.new_tensor(1 - alpha).log()).logaddexp(taught + own.new_tensor(alpha).log())
            divergence = (1 - alpha) * _kl(own, mixed) + alpha * _kl(taught, mixed)
        return divergence * tokens.ratios().detach().clamp(max=self.cap), {"teacher_divergence": divergence.detach()}


def _with_rest(top: "Tensor") -> "Tensor":
    import torch

    rest = (-top.logsumexp(-1, keepdim=True).clamp(max=-LEAST_REST).expm1()).log()
    return torch.cat([top, rest], dim=-1)


def _kl(first: "Tensor", second: "Tensor") -> "Tensor":
    return (first.exp() * (first - second)).sum(-1)
