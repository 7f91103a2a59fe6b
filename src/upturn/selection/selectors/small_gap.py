from collections.abc import Sequence
from math import expm1, log
from statistics import fmean
from typing import ClassVar

from pydantic import Field, PositiveFloat

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class SmallGap(Selector):
    """Leave out the turns on which the sampler and the trainer disagree (Dr. Kernel)."""

    needs: ClassVar[frozenset[str]] = frozenset({"sampler_gaps"})

    # How far from 1 the geometric mean of a turn's ratios may be. The authors' 0.001 is for thousands of tokens: in a
    # turn of tens, the rounding of bf16 alone mostly exceeds it.
    tolerance: PositiveFloat = 0.05
    least_ratio: float = Field(1e-4, gt=0, lt=1)  # Of any one token: the trainer's probability over the sampler's.

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        return [own.without_turns(self._apart(own)) for own in groups]

    def _apart(self, own: Advantages) -> set[str]:
        return {
            turn
            for turn, gaps in own.group.columns["sampler_gaps"].items()
            if gaps and (abs(expm1(fmean(gaps))) > self.tolerance or min(gaps) < log(self.least_ratio))
        }
