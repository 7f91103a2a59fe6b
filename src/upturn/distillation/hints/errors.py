from typing import TYPE_CHECKING

from upturn.distillation.hints import Case, Hint
from upturn.rollout.words import seen_in

if TYPE_CHECKING:
    from upturn.training.context import Context


class Errors(Hint):
    """What the environment said to this turn and later ones that failed (SDPO)."""

    signals: list[str] = ["tool_error", "malformed", "failed_test"]  # Of a turn that failed.

    def __call__(self, case: Case, context: "Context") -> str:
        later = case.episode.turns[case.episode.turns.index(case.turn) :]
        texts = [text for turn in later if any(map(turn.signals.get, self.signals)) and (text := seen_in(turn))]
        return "\n".join(["An earlier attempt was told:", *dict.fromkeys(texts)]) if texts else ""
