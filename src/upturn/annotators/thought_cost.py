from collections.abc import Sequence
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat

from upturn.annotators import Annotator
from upturn.engines.actions import THINK_CLOSE
from upturn.records import Turn
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context

MAX_GAP = 10.0


class ThoughtCost(Annotator):
    """A cost for each turn: by how much the teacher finds its thoughts less likely than the policy did (GTR-Turbo).

    Thoughts are the tokens of its reasoning, and those in any named span. The action is left free.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs", "sampled_turns"})

    weight: PositiveFloat = 1.0

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        def cost(turn: Turn, taught: tuple[float, ...]) -> float:
            ids, decode = turn.sampled_ids, context.runner.renderer.decode
            closed = (n for n in range(len(ids)) if THINK_CLOSE in decode(ids[max(n - 8, 0) : n]))
            reasoning = next(closed, len(ids)) if turn.message.get("reasoning_content") else 0
            rows = enumerate(zip(turn.logprobs or (), taught, turn.span_of_each_token(), strict=False))
            gaps = [own - other for n, (own, other, span) in rows if n < reasoning or span != "action"]
            return -self.weight * fmean([min(max(gap, 0.0), MAX_GAP) for gap in gaps] or [0.0])

        return [
            group.with_turn_reward(
                "thought_cost",
                [[cost(t, group.columns["teacher_logprobs"][t.id]) for t in e.turns] for e in group.episodes],
            )
            for group in groups
        ]
