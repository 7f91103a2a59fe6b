from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from upturn.annotators import Annotator
from upturn.distillation.hints import Case, Hint
from upturn.distillation.mentors import Mentor
from upturn.distillation.mentors.current import Current
from upturn.parts import Nested
from upturn.records import Turn
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class Teacher(Annotator):
    """A teacher scores the policy's own tokens. It has other weights, or sees more, or both."""

    needs: ClassVar[frozenset[str]] = frozenset({"one_policy"})
    gives: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs", "teacher_top"})

    weights: Annotated[Mentor, Nested(Mentor)] = Field(default_factory=Current)
    # It is shown the first that has something to say. If none has, the turn is not distilled.
    hints: list[Annotated[Hint, Nested(Hint)]] = []
    top: int = Field(20, ge=1, le=256)  # Tokens over which a divergence is taken.
    top_of: Literal["policy", "teacher"] = "policy"
    # Only where a guide's turn replaced the policy's, and the teacher would have written just that (GHD).
    corrections_only: bool = False

    def prepare(self, context: "Context") -> None:
        self.weights.prepare(context)

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        from upturn.distillation.scoring import agreed, teacher_columns

        cases = {t.id: Case(g, g.whole(e), t) for g in groups for e in g.episodes for t in e.turns}
        wanted = [case for case in cases.values() if not self.corrections_only or case.correction]
        seen = {case.turn.id: turn for case in wanted if (turn := self._as_seen(case, context))}
        if self.corrections_only:
            corrections = {name: own.sampled_ids for name in seen if (own := cases[name].correction)}
            probes = [replace(seen[name], sampled_ids=ids) for name, ids in corrections.items()]
            seen = {name: seen[name] for name in agreed(self.weights, probes, context)}
        top = self.top if "teacher_top" in context.needs else 0
        sampled = [cases[name].turn for name in seen] if self.top_of == "policy" else None
        for name, column in teacher_columns(self.weights, [*seen.values()], top, sampled, context).items():
            filled = {turn: column.get(turn, ()) for turn in cases}
            groups = [group.with_column(name, filled) for group in groups]
        return list(groups)

    def after_update(self, context: "Context") -> None:
        self.weights.after_update(context)

    def save(self, folder: Path) -> None:
        self.weights.save(folder)

    def load(self, folder: Path) -> None:
        self.weights.load(folder)

    def _as_seen(self, case: Case, context: "Context") -> Turn | None:
        if not self.hints:
            return case.turn
        for hint in self.hints:
            if text := hint.shown(case, context):
                prompt = context.runner.renderer.told(case.turn.prompt_ids, text, hint.images(case))
                return replace(case.turn, prompt_ids=prompt)
        return None
