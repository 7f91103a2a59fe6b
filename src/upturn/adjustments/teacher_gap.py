from collections.abc import Sequence
from typing import ClassVar

from upturn.adjustments import Adjustment
from upturn.credit import Advantages
from upturn.records import Turn


class TeacherGap(Adjustment):
    """Add to each token's advantage its log-probability under the teacher, less that under the policy (OpenClaw-RL)."""

    needs: ClassVar[frozenset[str]] = frozenset({"teacher_logprobs", "sampled_turns"})

    weight: float = 1.0

    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]:
        def changed(credited: Advantages) -> Advantages:
            def gaps(turn: Turn) -> list[float]:
                taught = credited.group.columns["teacher_logprobs"][turn.id]
                return [self.weight * (other - own) for other, own in zip(taught, turn.logprobs or (), strict=False)]

            return credited.plus(gaps)

        return [*map(changed, groups)]
