"""What evaluation reports: each policy's results, and paired differences between policies."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import isfinite
from statistics import fmean
from typing import Any, TypedDict

from upturn.errors import UpturnError
from upturn.evaluation.briefs import Brief, Briefs, briefs_of
from upturn.evaluation.samples import sample_figures, success_by_turns
from upturn.evaluation.statistics import paired_difference, success_rate
from upturn.records import Group, Stop

BASELINE = "baseline_"  # Before the name of another model that is evaluated beside the policies.
BLANKED = "rl_blanked"
COMPARISONS = (("sft", "base"), ("rl", "sft"), ("rl", "base"), (BLANKED, "rl"))


class Outcome(TypedDict):
    success: float  # The share of the task's episodes.
    family: str
    tags: list[str]


Outcomes = Mapping[str, Outcome]  # By the task's id. A task with no verdict at all is left out.


def outcomes_of(groups: Iterable[Group | Briefs]) -> Outcomes:
    return {
        group.task.id: Outcome(success=fmean(verdicts), family=group.task.family, tags=list(group.task.tags))
        for group in groups
        if (verdicts := _verdicts(group))
    }


def by_tag(outcomes: Outcomes) -> dict[str, Outcomes]:
    tags = sorted({tag for outcome in outcomes.values() for tag in outcome["tags"]})
    return {tag: {task: outcome for task, outcome in outcomes.items() if tag in outcome["tags"]} for tag in tags}


def results(played: Mapping[str, Iterable[Group]]) -> dict[str, Any]:
    """The content of `metrics.json`, from each policy's episodes on the same tasks."""
    policies = {name: briefs_of(groups) for name, groups in played.items()}
    found = {name: summarise(groups) for name, groups in policies.items()}
    pairs = [*COMPARISONS, *((own, name) for own in ("rl", "model") for name in policies if name.startswith(BASELINE))]
    outcomes = {name: outcomes_of(groups) for name, groups in policies.items()}
    return found | {f"{a}_vs_{b}": compare(outcomes[a], outcomes[b]) for a, b in pairs if {a, b} <= policies.keys()}


def summarise(groups: Sequence[Briefs]) -> dict[str, Any]:
    """A task with no verdict at all is left out of the rates, and counted."""
    outcomes = outcomes_of(groups)
    episodes = [episode for group in groups for episode in group.episodes]
    stops = Counter(episode.stop for episode in episodes)
    summary = {
        **success_of(outcomes),
        "unscored_tasks": len(groups) - len(outcomes),
        "turns": fmean(episode.turns for episode in episodes),
        "sampled_tokens": fmean(episode.sampled_tokens for episode in episodes),
        "context_tokens": fmean(episode.context_tokens for episode in episodes),
        "stops": {stop.value: stops[stop] for stop in Stop},
        "by_turns": success_by_turns(groups),
        "signals": _mean_signals(episodes),
        "tags": {tag: success_of(tagged) for tag, tagged in by_tag(outcomes).items()},
    }
    return summary | sample_figures(groups)


def _mean_signals(episodes: Sequence[Brief]) -> dict[str, float]:
    """Each over the verdicts that have it."""
    columns: dict[str, list[float]] = defaultdict(list)
    for verdict in filter(None, (episode.verdict for episode in episodes)):
        for name, value in verdict.signals.items():
            columns[name] += [value] if isfinite(value) else []
    return {name: fmean(values) for name, values in sorted(columns.items()) if values}


def success_of(outcomes: Outcomes) -> dict[str, float]:
    if not outcomes:
        raise UpturnError("no episode has a verdict, so there is nothing to report")
    rows = outcomes.values()
    rate, low, high = success_rate([row["success"] for row in rows], [row["family"] for row in rows])
    return {"success": rate, "low": low, "high": high, "tasks": len(rows)}


def compare(after: Outcomes, before: Outcomes) -> dict[str, float]:
    """`after` minus `before`, on the tasks that both have a verdict for."""
    both = [task for task in after if task in before]
    if not both:
        raise UpturnError("the policies have no scored task in common")
    differences = [after[task]["success"] - before[task]["success"] for task in both]
    delta, low, high = paired_difference(differences, [after[task]["family"] for task in both])
    return {"delta": delta, "low": low, "high": high, "tasks": len(both)}


def _verdicts(group: Group | Briefs) -> list[bool]:
    return [episode.verdict.success for episode in group.episodes if episode.verdict]
