"""Whether a policy is good enough to replace another."""

from dataclasses import dataclass

from upturn.evaluation.results import Outcomes, by_tag, compare
from upturn.settings import PromotionSettings


@dataclass(frozen=True)
class Ruling:
    passed: bool
    reason: str
    difference: dict[str, float]


def rule(candidate: Outcomes, incumbent: Outcomes, settings: PromotionSettings) -> Ruling:
    """It must be better beyond doubt. On a guarded tag any fall counts, since a tag's few tasks could prove none."""
    difference = compare(candidate, incumbent)
    delta, low, high, tasks = (difference[key] for key in ("delta", "low", "high", "tasks"))
    figures = f"{delta:+.1%} ({low:+.1%} to {high:+.1%}) on {tasks} reserved tasks"
    if low <= 0:
        return Ruling(False, f"it is {'worse' if high < 0 else 'not clearly better'}: {figures}", difference)
    tagged = by_tag({task: outcome for task, outcome in candidate.items() if task in incumbent})
    for tag in settings.guarded_tags:
        if tag not in tagged:
            return Ruling(False, f"it gains {figures}, but none has the guarded tag {tag}", difference)
        if (change := compare(tagged[tag], incumbent)["delta"]) < -settings.tolerance - 1e-12:
            return Ruling(False, f"it gains {figures}, but loses {-change:.1%} on the guarded tag {tag}", difference)
    return Ruling(True, f"it gains {figures}", difference)
