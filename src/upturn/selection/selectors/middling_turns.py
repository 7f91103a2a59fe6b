from collections.abc import Sequence
from statistics import fmean

from pydantic import Field

from upturn.credit import Advantages
from upturn.selection.selectors import Selector


class MiddlingTurns(Selector):
    """Leave out the turns of least surprise, which teach nothing, and of most, which are noise (BFS-Prover-V2)."""

    low: float = Field(0.2, ge=0, lt=0.5)  # Shares of the turns.
    high: float = Field(0.1, ge=0, lt=0.5)

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        turns = {t.id: -fmean(t.logprobs) for own in groups for e in own.episodes for t in e.turns if t.logprobs}
        ranked = sorted(turns, key=lambda name: (turns[name], name))
        out = {*ranked[: int(self.low * len(ranked))], *ranked[len(ranked) - int(self.high * len(ranked)) :]}
        return [own.without_turns(out) for own in groups]
