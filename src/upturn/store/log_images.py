"""The images in one logged conversation."""

from os.path import abspath
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.images import Image
from upturn.images.marks import marked
from upturn.store.sources import Row

PLACEHOLDER = "<image>"  # LLaVA's and ShareGPT's.


class LoggedImages:
    """Placeholders, and parts that hold no image, take the entries of the row's `images` in turn."""

    def __init__(self, row: Row, source: str) -> None:
        self.row, self.source, self.found = row, Path(source), list[Image]()
        listed = row.value("images")
        self.waiting = list(listed) if isinstance(listed, list) else [listed] if listed else []

    def in_text(self, text: str, where: str) -> str:
        first, *rest = text.split(PLACEHOLDER, len(self.waiting))
        return first + "".join(marked([self._read(self.waiting.pop(0), where), own]) for own in rest)

    def in_part(self, part: dict[str, Any], where: str) -> Image:
        cell = next((part[key] for key in ("image_url", "image", "url", "path", "source") if part.get(key)), None)
        if isinstance(cell, dict) and "data" in cell:  # Anthropic's.
            cell = f"data:;base64,{cell['data']}"
        if cell is None and not self.waiting:
            raise InputError(f"{where}: a part stands for an image, but the row's images have run out")
        return self._read(self.waiting.pop(0) if cell is None else cell, where)

    def _read(self, cell: Any, where: str) -> Image:
        from upturn.images.cells import located
        from upturn.images.reading import read_image

        found = located(cell, self.row.folder, where)
        if isinstance(found, Path):
            # Only what is in the source is fingerprinted, and sent to workers.
            if not Path(abspath(found)).is_relative_to(abspath(self.source)):  # noqa: PTH100  Links count as inside.
                raise InputError(f"{where}: {found} is outside {self.source}; name a folder with log and images")
            where = f"{where}: {found}"
        self.found.append(read_image(found, where))
        return self.found[-1]
