from collections import defaultdict
from collections.abc import Sequence
from math import exp
from statistics import fmean
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class EntropyBand(LossTerm):
    """Keep each token's entropy within a band around the mean that its turn has had in earlier steps (EPO).

    The released code charges a constant outside the band, which has no gradient. This charges the distance to it.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"entropy"})

    low: float = Field(0.0, ge=0, le=1)
    high: float = Field(2.0, ge=1)
    steps: PositiveInt = 42  # The term fades slowly over the first half of these, and quickly over the second.

    _means: list[list[float]] = PrivateAttr(default_factory=list)  # By turn: the sum of steps' means, and their number.
    _step: int = PrivateAttr(0)

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        entropies = tokens.entropies
        assert entropies is not None
        unseen = max(0, int(tokens.turn_numbers.max()) + 1 - len(self._means))
        sums, counts = entropies.new_tensor([*self._means, *[[0.0, 0.0]] * unseen])[tokens.turn_numbers].T
        usual = sums / counts.clamp(min=1)
        outside = ((entropies - self.high * usual).relu() + (self.low * usual - entropies).relu()) * (counts > 0)
        return self.phase_weight(self._step) * outside, {"outside_band_share": (outside > 0).float()}

    def phase_weight(self, step: int) -> float:
        halves = min(2 * step / self.steps, 2.0)
        return 1 - 0.2 * (1 - exp(-2 * halves)) if halves < 1 else 0.8 * exp(-3 * (halves - 1))

    def observe(self, passes: Sequence[Tokens]) -> None:
        by_turn = defaultdict(list)
        for tokens in passes:
            assert tokens.entropies is not None
            for turn, entropy in zip(tokens.turn_numbers.tolist(), tokens.entropies.tolist(), strict=True):
                by_turn[turn].append(entropy)
        for turn, entropies in by_turn.items():
            self._means += [[0.0, 0.0] for _ in range(turn + 1 - len(self._means))]
            self._means[turn] = [self._means[turn][0] + fmean(entropies), self._means[turn][1] + 1]
        self._step += 1

    def state(self) -> dict[str, Any]:
        return {"means": self._means, "step": self._step}

    def restore(self, state: dict[str, Any]) -> None:
        self._means, self._step = list(state["means"]), state["step"]
