"""The images of a folder's tables: a PNG file for each, named by the hash of its pixels."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.images import PNG_START, Image, images_among, images_of, name_in, with_images
from upturn.records import Ids, Message, Turn
from upturn.store.files import replacing

IMAGES = "images"
FEATURES_VARIABLE = "UPTURN_FEATURE_CACHE"  # A folder for what vision encoders have made of images.


def images_in(messages: Iterable[Message], turns: Iterable[Turn] = ()) -> set[Image]:
    found = {image for message in messages for image in images_of(message)}
    for turn in turns:
        found.update(images_among(turn.prompt_ids).values(), *map(images_of, turn.observation))
    return found


def image_file(folder: Path, name: str) -> Path:
    return folder / IMAGES / f"{name}.png"


def write_images(folder: Path, images: Iterable[Image]) -> None:
    for image in images:
        if not (path := image_file(folder, image)).exists():
            with replacing(path) as draft:
                draft.write_bytes(image.png)


class Album:
    """Gives rows their images back. It reads each file once."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._read = folder, dict[str, Image]()

    def image(self, name: Any) -> Image:
        if not (isinstance(name, str) and re.fullmatch(r"[0-7][0-9a-f]{15}", name)):
            raise InputError(f"{self.folder}: a message has {name!r:.40} among its images, which is no image's name")
        if name not in self._read:
            if not (path := image_file(self.folder, name)).is_file():
                raise InputError(f"{path} is missing; stored episodes need the folder {IMAGES} beside their tables")
            if not (png := path.read_bytes()).startswith(PNG_START) or len(png) < 24:
                raise InputError(f"{path}: this is not a PNG file")
            self._read[name] = Image(name, png)
        return self._read[name]

    def messages(self, messages: Sequence[Message]) -> tuple[Message, ...]:
        return tuple(with_images(m, map(self.image, m["images"])) if "images" in m else m for m in messages)

    def ids(self, ids: Sequence[int]) -> Ids:
        if not ids or min(ids) >= 0:
            return tuple(ids)
        return tuple(self.image(name_in(token)).token if token < 0 else token for token in ids)
