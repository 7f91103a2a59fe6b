"""Episodes as the report's browser shows them."""

from collections.abc import Mapping
from typing import Any

from upturn.evaluation.report.gallery import Gallery
from upturn.records import Episode, Message, Task, text_of
from upturn.scores import Score

MAX_TEXT_CHARS = 4000


def row_of(
    source: str,
    task: Task,
    episode: Episode,
    score: Score | None = None,
    advantages: Mapping[tuple[str, str], float] | None = None,
    gallery: Gallery | None = None,
) -> dict[str, Any]:
    """`advantages` are by the ids of episode and turn. Only training episodes have them, or a score."""
    gallery = gallery or Gallery()
    return {
        "source": source,
        "id": episode.id,
        "task": task.id,
        "question": _cut(task.question),
        "reference": None if task.reference is None else _cut(str(task.reference)),
        "tags": task.tags,
        "stop": episode.stop.value,
        "outcome": episode.outcome,
        "notes": [
            note
            for note, holds in {"set aside": episode.aside, "hinted": episode.hint, "forked": episode.root}.items()
            if holds
        ],
        "error": episode.error and _cut(episode.error),
        "reward": score and score.reward,
        "parts": score.parts if score else {},
        "opening": _said(episode.opening),
        "images": gallery.add(episode.opening),
        "turns": [
            {
                "role": turn.role + " (given)" * turn.given,
                "reply": _cut(text_of(turn.message)),
                "observation": _cut("\n".join(map(text_of, turn.observation))),
                "images": gallery.add(turn.observation),
                "tokens": len(turn.sampled_ids),
                "signals": {name: f"{value:g}" for name, value in turn.signals.items() if value},
                "rewards": {name: values[number] for name, values in score.by_turn.items()} if score else {},
                "advantage": (advantages or {}).get((episode.id, turn.id)),
            }
            for number, turn in enumerate(episode.turns)
        ],
    }


def _said(messages: tuple[Message, ...]) -> str:
    return _cut("\n".join(f"{message['role']}: {text_of(message)}" for message in messages))


def _cut(text: str) -> str:
    more = len(text) - MAX_TEXT_CHARS
    return f"{text[:MAX_TEXT_CHARS]} ({more} more characters)" if more > 0 else text
