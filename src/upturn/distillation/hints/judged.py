from typing import TYPE_CHECKING

from pydantic import PositiveInt

from upturn.distillation.hints import Case, Hint
from upturn.models import NamedModel
from upturn.models._asking import asked
from upturn.rollout.words import said_in, seen_in

if TYPE_CHECKING:
    from upturn.training.context import Context

INSTRUCTION = (
    "You are given, as JSON, a task, an assistant's reply and what came of it. If that shows how the reply could have "
    "been better, say how in one sentence. Otherwise say NONE."
)
SHORTEST = 11  # Characters.


class Judged(Hint):
    """A model reads the reply and what came of it, and may give a hint. The longest counts (OpenClaw-RL)."""

    model: NamedModel
    votes: PositiveInt = 1

    def __call__(self, case: Case, context: "Context") -> str:
        if not (seen := seen_in(case.turn)):
            return ""
        shown = {"task": case.group.task.question, "reply": said_in(case.turn), "result": seen}
        said = self.model.side_by_side(lambda seed: asked(self.model, INSTRUCTION, shown, seed), range(self.votes))
        hints = [text for text in said if len(text) >= SHORTEST and "NONE" not in text]
        return f"Hint: {max(hints, key=len)}" if hints else ""
