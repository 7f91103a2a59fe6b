from itertools import pairwise
from math import fsum
from typing import Literal

from pydantic import Field

from upturn.credit import Advantages, Credit, TurnCredit
from upturn.estimates import against_others, pooled, returns, same_turn
from upturn.scores import ScoredGroup


class Windows(Credit):
    """The turns up to each result share the rewards of that stretch, and no credit crosses it (WIRL, SCoRe)."""

    closed_by: str  # A turn signal.
    unclosed: Literal["train", "skip"] = "train"  # The turns after the last result.
    baseline: Literal["siblings", "none"] = "siblings"  # Their windows of the same number.
    discount: float = Field(0.0, ge=0, le=1)  # A window also has so much of the next one's advantage (MR-Search).

    def __call__(self, group: ScoredGroup) -> Advantages:
        bounds, sums = [], []
        for episode, rewards in zip(group.episodes, group.turn_rewards(), strict=True):
            ends = {t for t, turn in enumerate(episode.turns, 1) if turn.signals.get(self.closed_by)}
            bounds.append(list(pairwise(sorted({0, *ends, len(rewards) if self.unclosed == "train" else 0}))))
            sums.append([fsum(rewards[start:end]) for start, end in bounds[-1]])
        values = pooled(sums, against_others, same_turn) if self.baseline == "siblings" else sums
        rows: list[list[TurnCredit]] = [[None] * len(episode.turns) for episode in group.episodes]
        for row, windows, own in zip(rows, bounds, values, strict=True):
            for (start, end), value in zip(windows, returns(own, self.discount), strict=True):
                row[start:end] = [value] * (end - start)
        return Advantages.per_turn(group, rows)

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset({self.baseline} - {"none"})

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({self.closed_by})
