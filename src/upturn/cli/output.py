"""Printing for people and for programs."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from statistics import fmean
from textwrap import indent
from typing import Any

from upturn.images import images_of
from upturn.records import SPLITS, Episode, Message, Task, text_of


def plain(text: str) -> str:
    """Text from a model or a database must not be able to steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def describe_tasks(report: Mapping[str, Any]) -> str:
    lines = ["Tasks: " + ", ".join(f"{report['tasks'][split]} {split}" for split in SPLITS)]
    if report["dropped"]:
        lines.append("Dropped: " + ", ".join(f"{count} ({reason})" for reason, count in report["dropped"].items()))
    if share := report.get("share_passed_by_an_empty_result"):
        lines.append(f"Passed by an empty result: {share:.1%}")
    if idle := report.get("idle"):
        lines.append(f"Passed by doing nothing: {idle['passed']} of {idle['tried']} tried")
    if logs := report.get("logs"):
        lines.append(plain(logs))
    return "\n".join(lines)


def describe_players(metrics: Mapping[str, Any], name: str) -> str:
    players = {key: entry for key, entry in metrics.items() if isinstance(entry, dict) and "success" in entry}
    lines = [f"Success on {max(entry['tasks'] for entry in players.values())} {name} tasks, with 95% intervals:"]
    for key, entry in players.items():
        most = max((int(own.removeprefix("pass_at_")) for own in entry if own.startswith("pass_at_")), default=0)
        more = {f"pass@{most}": f"pass_at_{most}", f"pass^{most}": f"pass_all_{most}", "majority": "majority"}
        more |= {"verified": "verified"}
        tail = "".join(f"  {label} {entry[own]:.1%}" for label, own in more.items() if own in entry)
        tail += f"  {entry['unscored_tasks']} unscored" if entry["unscored_tasks"] else ""
        lines.append(f"  {key:<17}{entry['success']:7.1%}  ({entry['low']:.1%} to {entry['high']:.1%}){tail}")
    if "rl_vs_sft" in metrics:
        lines.append(f"  {'rl minus sft':<17}{describe_difference(metrics['rl_vs_sft'])}")
    return "\n".join([*lines, *(describe_players(own, key) for key, own in metrics.get("sets", {}).items())])


def describe_results(metrics: Mapping[str, Any]) -> str:
    lines = [describe_players(metrics, metrics["split"])]
    training = metrics["training"]
    if training["policy_step"] != training["steps"]:
        lines.append(f"rl is the policy of step {training['policy_step']} of {training['steps']}.")
    lines += [f"After step {finding['step']}: {finding['message']}." for finding in training["findings"]]
    return "\n".join(lines)


def describe_difference(entry: Mapping[str, Any]) -> str:
    return f"{entry['delta']:+7.1%}  ({entry['low']:+.1%} to {entry['high']:+.1%})"


def describe_comparison(result: Mapping[str, Any]) -> str:
    lines = [f"{side.upper()}: {', '.join(result['runs'][side])}" for side in "ab"]
    lines += ["", "Params that differ:" if result["params"] else "No param differs."]
    lines += [f"  {key}: {' | '.join(own['a'])} -> {' | '.join(own['b'])}" for key, own in result["params"].items()]
    covered = "tasks and seeds" if len(result["a"]) + len(result["b"]) > 2 else "tasks, but not over seeds"
    lines += ["", f"Success of {result['policy']}, with 95% intervals over {covered}:"]
    lines.append(f"  {'':<14}{'tasks':>6}{'A':>8}{'B':>8}  B minus A")
    for name, own in [("all", result), *result["tags"].items()]:
        means = "".join(f"{fmean(own[side]):8.1%}" for side in "ab")
        lines.append(f"  {name:<14}{own['tasks']:>6}{means}  {describe_difference(own)}")
    return "\n".join(lines)


def episode_as_json(task: Task, episode: Episode) -> dict[str, Any]:
    return {
        "id": episode.id,
        "task": asdict(task),
        "opening": episode.opening,
        "turns": [
            {key: getattr(turn, key) for key in ("role", "given", "message", "observation", "signals")}
            for turn in episode.turns
        ],
        **{key: getattr(episode, key) for key in ("root", "hint", "aside")},
        "stop": episode.stop,
        "success": episode.verdict.success if episode.verdict else None,
        "error": episode.error,
    }


def describe_episode(task: Task, episode: Episode) -> str:
    rows = [("question", task.question)]
    rows += [("hint", episode.hint)] if episode.hint else []
    for turn in episode.turns:
        rows += [
            (turn.role + " (given)" * turn.given, text_of(turn.message)),
            *(("sees", _with_images(message)) for message in turn.observation),
        ]
    if task.reference is not None:
        rows.append(("reference", str(task.reference)))
    outcome = episode.outcome if episode.verdict else ""
    rows.append(
        ("end", ", ".join(filter(None, [episode.stop.value, outcome, episode.error, "set aside" * episode.aside])))
    )
    return "\n".join(f"{label:>9}  {indent(plain(text), ' ' * 11).lstrip()}" for label, text in rows)


def _with_images(message: Message) -> str:
    return "\n".join(filter(None, [*(f"(image {image}.png)" for image in images_of(message)), text_of(message)]))
