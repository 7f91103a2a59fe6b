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

    def __init__(self, row: Row, source: str, *, sees: bool) -> None:
        """For a model that does not see, none is read, and what stands for one comes back as None."""
        self.row, self.source, self.sees, self.found = row, Path(source), sees, list[Image]()
        listed = row.value("images") if sees else row.cells.get("images")
        self.waiting = list(listed) if isinstance(listed, list) else [listed] if listed else []
        self._has_column = bool(self.waiting)  # Without one, a placeholder is only text.

    def in_text(self, text: str, where: str) -> str | None:
        first, *rest = text.split(PLACEHOLDER) if self._has_column else [text]
        if rest and not self.sees:
            return None
        return first + "".join(marked([self._next(where), own]) for own in rest)

    def in_part(self, part: dict[str, Any], where: str) -> Image | None:
        if not self.sees:
            return None
        for cell in map(part.get, ("image_url", "image", "url", "path", "source")):
            if isinstance(cell, dict) and cell.get("data"):  # Anthropic's.
                return self._read(f"data:;base64,{cell['data']}", where)
            if any(cell.values()) if isinstance(cell, dict) else cell:  # Parquet fills what a part lacks with nulls.
                return self._read(cell, where)
        return self._next(where)

    def require_all_placed(self) -> None:
        if self.sees and self.waiting:
            raise InputError(f"{self.row.where}: {len(self.waiting)} of its images have no {PLACEHOLDER} in a message")

    def _next(self, where: str) -> Image:
        if not self.waiting:
            raise InputError(f"{where}: it has a place for an image, but the row's images have run out")
        return self._read(self.waiting.pop(0), where)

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
