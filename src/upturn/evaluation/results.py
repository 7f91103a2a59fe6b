"""What evaluation reports: each policy's results, and paired differences between policies."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from upturn.errors import UpturnError
from upturn.evaluation.statistics import paired_difference, pass_all_k, pass_at_k, success_rate
from upturn.records import Group, Stop

COMPARISONS = (("sft", "base"), ("rl", "sft"), ("rl", "base"), ("rl_blanked", "rl"))


def results(policies: Mapping[str, Sequence[Group]]) -> dict[str, Any]:
    """The content of `metrics.json`, from each policy's episodes on the same tasks."""
    found = {name: summarise(groups) for name, groups in policies.items()}
    pairs = [(a, b) for a, b in COMPARISONS if a in policies and b in policies]
    return found | {f"{a}_vs_{b}": compare(policies[a], policies[b]) for a, b in pairs}


def summarise(groups: Sequence[Group]) -> dict[str, Any]:
    """A task with no verdict at all is left out of the rates, and counted."""
    scored = [group for group in groups if _outcomes(group)]
    if not scored:
        raise UpturnError("no episode has a verdict, so there is nothing to report")
    episodes = [episode for group in groups for episode in group.episodes]
    stops = Counter(episode.stop for episode in episodes)
    tags = sorted({tag for group in scored for tag in group.task.tags})
    summary = {
        **_success(scored),
        "unscored_tasks": len(groups) - len(scored),
        "turns": fmean(len(episode.turns) for episode in episodes),
        "sampled_tokens": fmean(episode.sampled_tokens for episode in episodes),
        "context_tokens": fmean(
            max((len(turn.prompt_ids) + len(turn.sampled_ids) for turn in episode.turns), default=0)
            for episode in episodes
        ),
        "stops": {stop.value: stops[stop] for stop in Stop},
        "tags": {tag: _success([group for group in scored if tag in group.task.tags]) for tag in tags},
    }
    if (k := max(len(_outcomes(group)) for group in scored)) > 1:
        complete = [outcomes for group in scored if len(outcomes := _outcomes(group)) == k]
        summary[f"pass_at_{k}"] = fmean(pass_at_k(k, sum(outcomes), k) for outcomes in complete)
        summary[f"pass_all_{k}"] = fmean(pass_all_k(k, sum(outcomes), k) for outcomes in complete)
    return summary


def compare(after: Sequence[Group], before: Sequence[Group]) -> dict[str, float]:
    """`after` minus `before`, on the tasks that both have a verdict for."""
    earlier = {group.task.id: fmean(outcomes) for group in before if (outcomes := _outcomes(group))}
    both = [group for group in after if group.task.id in earlier and _outcomes(group)]
    if not both:
        raise UpturnError("the policies have no scored task in common")
    differences = [fmean(_outcomes(group)) - earlier[group.task.id] for group in both]
    delta, low, high = paired_difference(differences, [group.task.family for group in both])
    return {"delta": delta, "low": low, "high": high, "tasks": len(both)}


def _outcomes(group: Group) -> list[bool]:
    return [episode.verdict.success for episode in group.episodes if episode.verdict]


def _success(groups: Sequence[Group]) -> dict[str, float]:
    rate, low, high = success_rate([fmean(_outcomes(g)) for g in groups], [g.task.family for g in groups])
    return {"success": rate, "low": low, "high": high, "tasks": len(groups)}
