"""Users' image files, read as a viewer shows them: upright, in sRGB with 8 bits, and on white where transparent."""

from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from PIL import ImageOps, UnidentifiedImageError
from PIL.Image import Image as Picture

from upturn.errors import InputError
from upturn.images import Image
from upturn.notices import no_warnings

FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "PPM")  # Others, such as EPS, may run programs.
SUFFIXES = frozenset(
    f".{own}" for own in ("png", "apng", "jpg", "jpeg", "webp", "gif", "tif", "tiff", "bmp", "avif", "ppm", "pgm")
)
MAX_PIXELS = 64_000_000
MAX_BYTES = 256 * 2**20
REMEMBERED_CHARACTERS = 2**21
ORIENTATION = 0x0112


def read_picture(source: Path | bytes, where: object = None) -> Picture:
    """The first frame, if it has several. Messages call it `where`, or else by its path."""
    with opened(source, where) as picture:
        return as_viewed(picture)


def read_image(source: Path | bytes, where: object = None) -> Image:
    return Image.of(read_picture(source, where))


def image_at(url: str, where: object) -> Image:
    """Of a `data:` address. No other is fetched."""
    try:
        return _decoded(url) if len(url) < REMEMBERED_CHARACTERS else _decoded.__wrapped__(url)
    except InputError as error:
        raise InputError(f"{where}{error}") from None


@lru_cache(maxsize=64)  # A conversation sends its images again with every call.
def _decoded(url: str) -> Image:
    return read_image(bytes_at(url, ""), "")


def bytes_at(url: str, where: object) -> bytes:
    head, _, body = url.partition(",")
    if not (head.startswith("data:") and head.endswith(";base64")):
        raise InputError(f"{where}: an image is not fetched from an address; give it as data:image/png;base64,...")
    try:
        return b64decode("".join(body.split()), validate=True)
    except ValueError:
        raise InputError(f"{where}: the image is not valid base64") from None


@contextmanager
def opened(source: Path | bytes, where: object = None) -> Iterator[Picture]:
    """Only its header has been read. Whatever goes wrong with its pixels in the block is an `InputError`."""
    where = (source if isinstance(source, Path) else "an image") if where is None else where
    try:
        is_there = isinstance(source, bytes) or source.is_file()
    except (OSError, ValueError):
        is_there = False
    if not is_there:
        raise InputError(f"{where}: there is no such image file")
    if (source.stat().st_size if isinstance(source, Path) else len(source)) > MAX_BYTES:
        raise InputError(f"{where}: the image is larger than the limit of {MAX_BYTES // 2**20} MiB")
    try:
        with no_warnings():  # Of sizes that are refused below.
            picture = Pillow.open(source if isinstance(source, Path) else BytesIO(source), formats=_formats())
        with picture:
            require_pixels(picture.size, where)
            yield picture
    except InputError:
        raise
    except Pillow.DecompressionBombError:
        raise InputError(f"{where}: the image has more pixels than the limit of {MAX_PIXELS:,}") from None
    except UnidentifiedImageError:
        raise InputError(f"{where}: this is not an image, or not one of {', '.join(_formats())}") from None
    except MemoryError:
        raise
    except Exception as error:  # Each decoder has errors of its own.
        raise InputError(f"{where}: the image is damaged or unreadable: {error}") from None


def require_pixels(size: tuple[int, int], where: object) -> None:
    if size[0] * size[1] > MAX_PIXELS:
        raise InputError(f"{where}: the image has {size[0]} by {size[1]} pixels, and the limit is {MAX_PIXELS:,}")


def as_viewed(picture: Picture) -> Picture:
    """A copy in RGB, with no metadata."""
    picture.load()
    profile = picture.info.get("icc_profile")
    with suppress(Exception):  # Viewers pass over metadata that they cannot read.
        if picture.getexif().get(ORIENTATION, 1) != 1:
            picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = _in_eight_bits(picture)
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("1", "L", "LA", "La") else "RGBA")
        picture, alpha = picture.convert(picture.mode[:-1]), picture.getchannel("A")
    viewed = Pillow.new("RGB", picture.size, "white")
    viewed.paste(_in_srgb(picture, profile), mask=alpha)
    return viewed


def _formats() -> list[str]:
    Pillow.init()
    return [name for name in FORMATS if name in Pillow.OPEN]


def _in_eight_bits(picture: Picture) -> Picture:
    """Pillow would clip all above 255 to white."""
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    white = max(1.0 if picture.mode == "F" else 65535.0, float(values.max()))
    grey = Pillow.fromarray((values.clip(0) * (255 / white)).round().astype(np.uint8))
    if isinstance(clear := picture.info.get("transparency"), int):
        grey.putalpha(Pillow.fromarray(values != clear).convert("L"))
    return grey


def _in_srgb(picture: Picture, profile: bytes | None) -> Picture:
    if profile:
        from PIL import ImageCms

        source = picture if picture.mode in ("L", "CMYK", "RGB") else picture.convert("RGB")
        with suppress(ImageCms.PyCMSError, OSError):  # It is damaged, or for another kind of image.
            target = ImageCms.createProfile("sRGB")
            return ImageCms.profileToProfile(source, BytesIO(profile), target, outputMode="RGB") or source
    return picture.convert("RGB")
