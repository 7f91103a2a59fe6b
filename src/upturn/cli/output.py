"""Printing for people and for programs."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict
from textwrap import indent
from typing import Any

from upturn.records import SPLITS, Episode, Message, Task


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
    return "\n".join(lines)


def describe_results(metrics: Mapping[str, Any]) -> str:
    lines = [f"Success on {metrics['rl']['tasks']} {metrics['split']} tasks, with 95% intervals:"]
    for name, entry in metrics.items():
        if isinstance(entry, dict) and "success" in entry:
            lines.append(f"  {name:<17}{entry['success']:7.1%}  ({entry['low']:.1%} to {entry['high']:.1%})")
        elif name == "rl_vs_sft":
            lines.append(f"  {'rl minus sft':<17}{entry['delta']:+7.1%}  ({entry['low']:+.1%} to {entry['high']:+.1%})")
    return "\n".join(lines)


def episode_as_json(task: Task, episode: Episode) -> dict[str, Any]:
    return {
        "id": episode.id,
        "task": asdict(task),
        "opening": episode.opening,
        "turns": [{"message": t.message, "observation": t.observation, "signals": t.signals} for t in episode.turns],
        "stop": episode.stop,
        "success": episode.verdict.success if episode.verdict else None,
        "error": episode.error,
    }


def describe_episode(task: Task, episode: Episode) -> str:
    rows = [("question", task.question)]
    for turn in episode.turns:
        rows += [("agent", _text(turn.message)), *(("sees", _text(message)) for message in turn.observation)]
    if task.reference is not None:
        rows.append(("reference", str(task.reference)))
    outcome = "" if episode.verdict is None else "success" if episode.verdict.success else "failure"
    rows.append(("end", ", ".join(filter(None, [episode.stop.value, outcome, episode.error]))))
    return "\n".join(f"{label:>9}  {indent(plain(text), ' ' * 11).lstrip()}" for label, text in rows)


def _text(message: Message) -> str:
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [f"{f['name']}({json.dumps(f['arguments'], ensure_ascii=False)})" for f in functions]
    thought = [f"(thinks) {text}" for text in [message.get("reasoning_content")] if text]
    return "\n".join(filter(None, [*thought, message.get("content"), *calls]))
