"""The parts of a request's messages, as texts with their images."""

from abc import abstractmethod
from typing import Any

from upturn.errors import InputError
from upturn.gateway.apis import Echoed
from upturn.gateway.calls import Refusal
from upturn.images import Image
from upturn.images.marks import marked
from upturn.store.log_messages import Said

MOST_PIXELS, MOST_IMAGES = 128_000_000, 256  # In one request.


class ImagePart(Echoed):
    @property
    @abstractmethod
    def address(self) -> str: ...


class Contents:
    """One for each request."""

    def __init__(self) -> None:
        self._pixels = self._images = 0

    def said(self, role: str, content: str | list[Any] | None, **more: Any) -> Said:
        parts = [content] if isinstance(content, str) else content or []
        pieces = [self._piece(part, role) for part in parts]
        return Said(role, marked(pieces), images=[own for own in pieces if isinstance(own, Image)], **more)

    def _piece(self, part: Any, role: str) -> str:
        if not isinstance(part, ImagePart):
            return part if isinstance(part, str) else str(part.text)
        from upturn.images.reading import image_at

        try:
            if role not in ("user", "tool"):
                raise InputError(f"only a user or a tool can show an image, and this is the {role}'s")
            image = image_at(part.address, f"image {self._images + 1}")
        except InputError as error:
            raise Refusal(400, str(error), param="messages", code="invalid_image") from None
        self._pixels, self._images = self._pixels + image.size[0] * image.size[1], self._images + 1
        if self._pixels > MOST_PIXELS or self._images > MOST_IMAGES:
            limits = f"{MOST_IMAGES} images, of {MOST_PIXELS:,} pixels together"
            raise Refusal(400, f"a request may have {limits}", param="messages", code="invalid_image")
        return image
