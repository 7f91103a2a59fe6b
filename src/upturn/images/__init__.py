"""Images as values. Messages and prompts hold their images, so these go wherever a record goes.

Pillow is imported only when pixels are needed.
"""

import hashlib
import struct
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from io import BytesIO
from typing import TYPE_CHECKING, Any, Self

from upturn.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

PLACE = "\ufffc"  # A text that has one of these for each of its images says where they go. Otherwise they go first.
PNG_START = b"\x89PNG\r\n\x1a\n"


class Image(str):
    """An RGB image. As a string it is its name, a hash of its pixels, and that is what JSON makes of it."""

    png: bytes

    def __new__(cls, name: str, png: bytes) -> Self:
        image = super().__new__(cls, name)
        image.png = png
        return image

    def __reduce__(self) -> tuple[Any, ...]:
        return Image, (str(self), self.png)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @classmethod
    def of(cls, picture: "Picture") -> "Image":
        """From Pillow's, as a viewer would show it."""
        from upturn.images.reading import as_viewed

        picture, file = as_viewed(picture), BytesIO()
        picture.save(file, "PNG", compress_level=3, icc_profile=None)
        return cls(_name_of(picture), file.getvalue())

    def picture(self) -> "Picture":
        """As Pillow's."""
        from upturn.images.reading import read_picture

        picture = read_picture(self.png, f"the stored image {self}.png")
        if _name_of(picture) != self:
            raise InputError(f"the stored image {self}.png has been changed: its name is not the hash of its pixels")
        return picture

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return struct.unpack(">II", self.png[16:24])

    @property
    def url(self) -> str:
        return f"data:image/png;base64,{b64encode(self.png).decode()}"

    @cached_property
    def token(self) -> "ImageToken":
        return ImageToken(self)

    def blanked(self) -> "Image":
        """Grey, and of the same size."""
        return _grey(self.size)


class ImageToken(int):
    """Stands in a prompt for each of an image's tokens, where the model has one id for all images.

    So equal ids mean equal prefixes. It is negative: the bitwise complement of the image's name.
    """

    image: Image

    def __new__(cls, image: Image) -> Self:
        token = super().__new__(cls, ~int(image, 16))
        token.image = image
        return token

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageToken, (self.image,)

    def __deepcopy__(self, memo: object) -> Self:
        return self


def name_in(token: int) -> str:
    return f"{~token:016x}"


def images_of(message: Mapping[str, Any]) -> tuple[Image, ...]:
    return tuple(message.get("images") or ())


def with_images(message: Mapping[str, Any], images: Iterable[Image]) -> dict[str, Any]:
    """In the place of those that it has. Without any, the message has no such key."""
    listed = list(images)
    return {key: value for key, value in message.items() if key != "images"} | ({"images": listed} if listed else {})


def images_among(ids: Sequence[int]) -> dict[int, Image]:
    """By their tokens."""
    if not ids or min(ids) >= 0:
        return {}
    return {int(token): token.image for token in ids if isinstance(token, ImageToken)}


def placed(text: str, images: Sequence[Image]) -> str:
    """With a place for each image, so that it can be joined to another such text."""
    return text if text.count(PLACE) == len(images) else PLACE * len(images) + text.replace(PLACE, "")


def pieces_of(text: str, images: Sequence[Image]) -> list[str]:
    """The text and the images in the order in which they are shown. No piece is empty."""
    texts = text.split(PLACE) if images and text.count(PLACE) == len(images) else [*[""] * len(images), text]
    return [piece for pair in zip(texts, [*images, ""], strict=True) for piece in pair if piece]


def _name_of(picture: "Picture") -> str:
    hashed = hashlib.sha256(struct.pack(">II", *picture.size) + picture.tobytes())
    return f"{int.from_bytes(hashed.digest()[:8]) >> 1:016x}"  # 63 bits, so that its token fits Arrow's integers.


@cache
def _grey(size: tuple[int, int]) -> Image:
    from PIL.Image import new

    return Image.of(new("RGB", size, (128, 128, 128)))
