"""Small copies of the episodes' images, each once, for as long as the page has room."""

from base64 import b64encode
from collections.abc import Iterable
from io import BytesIO

from upturn.images import Image, images_of
from upturn.records import Message

SIDE, MOST_CHARACTERS = 320, 16_000_000


class Gallery:
    def __init__(self) -> None:
        self.urls: dict[str, str] = {}
        self._characters = 0

    def add(self, messages: Iterable[Message]) -> list[str]:
        """Returns the names of their images."""
        images = [image for message in messages for image in images_of(message)]
        for image in images:
            if image not in self.urls and self._characters < MOST_CHARACTERS:
                url = self.urls[str(image)] = _small(image)
                self._characters += len(url)
        return [str(image) for image in images]


def _small(image: Image) -> str:
    picture, file = image.picture(), BytesIO()
    picture.thumbnail((SIDE, SIDE))
    picture.save(file, "JPEG", quality=75)
    return min(image.url, f"data:image/jpeg;base64,{b64encode(file.getvalue()).decode()}", key=len)
