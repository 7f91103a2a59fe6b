"""Loss terms: a loss for each trained token, which tokens those are, a reduction and a weight.

Terms use tensors' own methods and do not import torch, so that a recipe can be checked without it.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import NonNegativeFloat, PositiveInt

from upturn.credit import MAIN, Credited, TurnCredit
from upturn.parts import Part
from upturn.records import Turn

if TYPE_CHECKING:
    from torch import Tensor

MAX_LOG_RATIO, MAX_SHARED_LOG_RATIO = 20.0, 10.0
Ratio = Literal["token", "turn", "episode", "turn_product"]


@dataclass(frozen=True)
class Tokens:
    """One entry for each episode and trained token, also where episodes share a token. All are (tokens,)."""

    logprobs: "Tensor"  # With gradient.
    old_logprobs: "Tensor"  # Before this step: the sampler's own, or the trainer's if the two can differ.
    advantages: "Tensor"
    episodes: "Tensor"  # Numbers that tell the episodes apart. An episode is never cut in two.
    turns: "Tensor"  # Likewise, and different in different episodes.
    turn_numbers: "Tensor"  # In the episode, from 0.
    reference_logprobs: "Tensor | None" = None  # Under the policy that RL started from, if a term needs "reference".
    entropies: "Tensor | None" = None  # Of the whole distribution and with gradient, if a term needs "entropy".
    teacher_logprobs: "Tensor | None" = None  # If a term needs them, and likewise "teacher_top" for the next two.
    teacher_top: "Tensor | None" = None  # (tokens, k) The teacher's log-probabilities of some likely tokens,
    top: "Tensor | None" = None  # and the policy's of the same, with gradient.

    def ratios(self, of: Ratio = "token") -> "Tensor":
        """Probability now over that before this step. The gradient is always the token's own.

        `turn` and `episode` take the geometric mean over their tokens, and `turn_product` the whole reply's ratio.
        """
        gaps = self.logprobs - self.old_logprobs
        if of == "token":
            return gaps.clamp(-MAX_LOG_RATIO, MAX_LOG_RATIO).exp()
        unit = self.episodes if of == "episode" else self.turns
        sizes = unit.bincount()
        shared = gaps.new_zeros(len(sizes)).index_add(0, unit, gaps.detach())
        shared = shared if of == "turn_product" else shared / sizes.clamp(min=1)
        return (shared[unit] + (gaps - gaps.detach())).clamp(max=MAX_SHARED_LOG_RATIO).exp()


@dataclass(frozen=True)
class Totals:
    """Of an optimizer step, and so the same however it is cut into passes. The last two count a term's own."""

    episodes: int
    turns: int
    tokens: int


class LossTerm(Part):
    package: ClassVar[str] = __name__
    # With no advantage the term has no gradient. If all terms say so, such episodes are never computed.
    scales_with_advantage: ClassVar[bool] = False
    # It holds only for turns that the policy sampled, and not for written ones: stored, imported or put together.
    is_on_policy: ClassVar[bool] = True

    weight: NonNegativeFloat = 1.0
    turns: Literal["all", "sampled", "written"] = "all"
    # token: the mean over all tokens. episode, turn: the mean over these of each one's mean over its tokens.
    # episode_sum, turn_sum: the mean over these of each one's sum, over `length`.
    reduce: Literal["episode", "token", "turn", "episode_sum", "turn_sum"] = "episode"
    length: PositiveInt = 1
    track: str = MAIN  # Of the credit's advantages.
    until: str | None = None  # A turn signal. The turns after the first that has it are left out.

    @abstractmethod
    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        """The loss of each token, and per-token figures whose means are logged."""

    def observe(self, passes: Sequence[Tokens]) -> None:
        """Learn from a finished step's tokens, which have no gradient."""

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(filter(None, [self.until]))

    def credits(self, entry: Credited) -> tuple[TurnCredit, ...]:
        """None for the turns that this term leaves out."""
        own, turns = entry.advantages if self.track == MAIN else entry.tracks[self.track], entry.episode.turns
        last = next((t for t, turn in enumerate(turns) if self.until and turn.signals.get(self.until)), len(turns))
        return tuple(c if t <= last and self._covers(entry, turns[t]) else None for t, c in enumerate(own))

    def _covers(self, entry: Credited, turn: Turn) -> bool:
        if "teacher_logprobs" in self.needs and not entry.columns.get("teacher_logprobs", {}).get(turn.id):
            return False
        return self.turns in ("all", "written" if turn.logprobs is None else "sampled")

    def share(self, turn_tokens: int, episode_tokens: int, totals: Totals) -> float:
        """What one token counts for, given the sizes of its turn and its episode."""
        divisors = {
            "token": totals.tokens,
            "episode": totals.episodes * episode_tokens,
            "turn": totals.turns * turn_tokens,
            "episode_sum": totals.episodes * self.length,
            "turn_sum": totals.turns * self.length,
        }
        return self.weight / divisors[self.reduce]
