from typing import TYPE_CHECKING, ClassVar

from upturn.training.losses import MAX_LOG_RATIO, MAX_SHARED_LOG_RATIO, LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class TeacherKl(LossTerm):
    """KL(policy || teacher) from the sampled tokens alone. For that, the ratio keeps its gradient (Skill-SD)."""

    needs: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs"})

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        assert tokens.teacher_logprobs is not None
        gap = (tokens.teacher_logprobs - tokens.logprobs).clamp(max=MAX_LOG_RATIO)
        ratio = (tokens.logprobs - tokens.old_logprobs).clamp(max=MAX_SHARED_LOG_RATIO).exp()
        return ratio * (gap.expm1() - gap), {"teacher_divergence": (gap.expm1() - gap).detach()}
