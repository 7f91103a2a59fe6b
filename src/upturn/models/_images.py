"""Messages with images, as OpenAI's API takes them."""

from collections.abc import Sequence

from upturn.images import Image, images_of, pieces_of, with_images
from upturn.records import Message


def for_openai(messages: Sequence[Message]) -> list[Message]:
    """A tool's message cannot hold images there, so a user's message after the results does."""
    written: list[Message] = []
    waiting: list[Image] = []
    for message, following in zip(messages, [*messages[1:], {}], strict=False):
        bare, images = with_images(message, ()), images_of(message)
        if message["role"] == "tool":
            written.append(bare)
            waiting += images
        else:
            written.append(bare | {"content": _parts(pieces_of(message["content"], images))} if images else bare)
        if waiting and following.get("role") != "tool":
            written.append({"role": "user", "content": _parts(waiting)})
            waiting = []
    return written


def _parts(pieces: Sequence[str]) -> list[Message]:
    return [
        {"type": "image_url", "image_url": {"url": own.url}}
        if isinstance(own, Image)
        else {"type": "text", "text": own}
        for own in pieces
    ]
