"""Turns as plain text and images, for passing from one context to another."""

from collections.abc import Sequence

from upturn.images import PLACE, Image, images_of
from upturn.records import Turn, text_of
from upturn.tools import ToolCall

EXAMPLE_CHARS = 200


def seen_in(turn: Turn) -> str:
    return "\n".join(filter(None, map(text_of, turn.observation))).replace(PLACE, "")


def shown_in(*turns: Turn) -> tuple[Image, ...]:
    return tuple(image for turn in turns for message in turn.observation for image in images_of(message))


def said_in(turn: Turn) -> str:
    return text_of(turn.message | {"reasoning_content": None})


def transcript(turns: Sequence[Turn]) -> str:
    return "\n".join(filter(None, (text for turn in turns for text in (said_in(turn), seen_in(turn)))))


def outline(call: ToolCall) -> str:
    """What a demonstration's planner says of the next call."""
    return " ".join(filter(None, [call.name, *map(str, call.arguments.values())]))[:EXAMPLE_CHARS]
