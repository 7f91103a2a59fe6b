"""Images and videos among the assets, each once under the hash of its bytes, and views of them."""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from io import BytesIO
from pathlib import Path

from PIL.Image import Image as Picture

from upturn.images import Image
from upturn.images.geometry import Box, View
from upturn.images.reading import as_viewed, opened
from upturn.store.files import replacing


def store(assets: Path, data: bytes) -> str:
    """Returns its name."""
    name = hashlib.sha256(data).hexdigest()[:16]
    if not (assets / name).exists():
        with replacing(assets / name) as draft:
            draft.write_bytes(data)
    return name


def store_picture(assets: Path, picture: Picture) -> str:
    picture.save(file := BytesIO(), "PNG", compress_level=3)
    return store(assets, file.getvalue())


def store_frames(assets: Path, frames: Sequence[Picture], *, lossless: bool = False) -> str:
    """As pages of a TIFF, which playing can read with no video decoder."""
    packing = {"compression": "tiff_adobe_deflate"} if lossless else {"compression": "jpeg", "quality": 90}
    frames[0].save(file := BytesIO(), "TIFF", save_all=True, append_images=frames[1:], **packing)
    return store(assets, file.getvalue())


@lru_cache(maxsize=8)
def original(path: Path, frame: int = 0) -> Picture:
    with opened(path) as picture:
        picture.seek(frame)
        return as_viewed(picture)


@lru_cache(maxsize=512)  # The episodes of a group ask for the same ones.
def seen(path: Path, view: View) -> Image:
    return Image.of(view.of(original(path)))


@lru_cache(maxsize=512)
def frame_of(path: Path, number: int, side: int) -> Image:
    return Image.of(fitted(original(path, number), side))


def fitted(picture: Picture, side: int) -> Picture:
    return View.fitting(Box(0, 0, *picture.size), side).of(picture)


def evenly(first: int, last: int, most: int) -> list[int]:
    """The middles of so many equal stretches, or else all."""
    length = last - first + 1
    count = min(most, length)
    return [first + int((place + 0.5) * length / count) for place in range(count)]
