"""Loss terms: a loss for each trained token, a reduction and a weight.

Terms use tensors' own methods and do not import torch, so that a recipe can be checked without it.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import NonNegativeFloat

from upturn.parts import Part

if TYPE_CHECKING:
    from torch import Tensor

MAX_LOG_RATIO = 20.0


@dataclass(frozen=True)
class Tokens:
    """One entry for each episode and trained token, also where episodes share a token. All are (tokens,)."""

    logprobs: "Tensor"  # With gradient.
    old_logprobs: "Tensor"  # Before this update: the sampler's own, or the trainer's if the sampler is a server.
    advantages: "Tensor"
    reference_logprobs: "Tensor | None"  # Under the policy that RL started from, if a term needs "reference".

    def ratios(self) -> "Tensor":
        """Each token's probability now, over that before this update."""
        return (self.logprobs - self.old_logprobs).clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()


class LossTerm(Part):
    package: ClassVar[str] = __name__
    # With no advantage the term has no gradient. If all terms say so, such episodes are never computed.
    scales_with_advantage: ClassVar[bool] = False

    weight: NonNegativeFloat = 1.0
    # episode: the mean over episodes of each one's mean over tokens. token: the mean over all tokens.
    reduce: Literal["episode", "token"] = "episode"

    @abstractmethod
    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        """The loss of each token, and per-token figures whose means are logged."""

    def share(self, own_tokens: int, episodes: int, all_tokens: int) -> float:
        """What one token of an episode counts for, given the totals of the whole step."""
        return self.weight / (all_tokens if self.reduce == "token" else episodes * own_tokens)
