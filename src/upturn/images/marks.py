"""Images inside a text, for readers that join and sort messages. Each is its place and its name."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from upturn.images import PLACE, Image, with_images
from upturn.tools import Observation

MARK = re.compile(f"{PLACE}([0-9a-f]{{16}})")


def marked(parts: Iterable[str]) -> str:
    """A message's texts and images as one text. A line break parts two texts."""
    written, after_text = list[str](), False
    for part in parts:
        is_text = not isinstance(part, Image)
        written.append("\n" * after_text + part if is_text else PLACE + part)
        after_text = is_text
    return "".join(written)


def unmarked(text: str, images: Iterable[Image]) -> Observation:
    """What only looks like a mark stays text."""
    known, found = {str(image): image for image in images}, list[Image]()

    def taken(mark: re.Match[str]) -> str:
        if mark[1] not in known:
            return mark[0]
        found.append(known[mark[1]])
        return PLACE

    text = MARK.sub(taken, text) if known else text
    if found and text.startswith(PLACE * len(found)) and text.count(PLACE) == len(found):  # As they go by default.
        text = text[len(found) :]
    return Observation(text, images=tuple(found))


def unmarked_message(message: Mapping[str, Any], images: Iterable[Image]) -> dict[str, Any]:
    seen = unmarked(message["content"], images)
    return with_images({**message, "content": seen.text}, seen.images)
