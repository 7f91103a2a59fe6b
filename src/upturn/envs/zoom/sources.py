"""A user's table of questions, with the images or videos that it names."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from upturn.envs.problems import Problem, Unusable
from upturn.envs.zoom.answers import canonical
from upturn.envs.zoom.media import store, store_frames
from upturn.envs.zoom.videos import ENDINGS, read_video
from upturn.errors import InputError
from upturn.images.cells import located
from upturn.images.geometry import Box, Size
from upturn.images.reading import read_picture
from upturn.store.formats.cells import as_text
from upturn.store.sources import Row

FIELDS = {
    "image": ("file_name", "filename", "image_path", "images", "img", "picture", "photo", "file", "path"),
    "video": ("video_path", "videos", "clip"),
    "question": ("query", "problem", "prompt", "instruction"),
    "answer": ("answers", "label", "solution", "ground_truth"),
    "choices": ("options",),
    "box": (),  # `bbox` is as often a corner and a size.
    "moment": (),
}


def named_files(files: Mapping[str, list[Row]]) -> Iterator[Path]:
    for row in (row for rows in files.values() for row in rows):
        if (cell := _medium_cell(row)[1]) and isinstance(found := located(cell, row.folder, row.where), Path):
            yield found


class Importer:
    """Each file is read once, however many rows ask about it."""

    def __init__(self, assets: Path) -> None:
        self.assets = assets
        self.named: dict[str, dict[str, Any]] = {}  # By the table's own name for the file.
        self._read: dict[tuple[bool, Path], tuple[dict[str, Any], list[float]]] = {}

    def __call__(self, row: Row) -> Problem:
        question = row.text("question", required=True).replace("<image>", "").replace("<video>", "").strip()
        if "image" not in row.cells and "video" not in row.cells:
            row.text("image", required=True)  # It raises the error for a missing column.
        (is_video, cell), answers = _medium_cell(row), _answers(row)
        for name, value in {"question": question, "answer": answers, "image": cell}.items():
            if not value:
                raise Unusable(f"{name} is blank")
        medium, seconds = self._medium(located(cell, row.folder, row.where), is_video, row.where)
        if isinstance(cell, str) and len(cell) < 256:
            self.named[cell.strip()] = medium
        if choices := _choices(row):
            question += "".join(f"\n{letter}. {text}" for letter, text in choices.items())
            answers = _chosen(row, answers, choices)
        evidence = _moment(row, seconds) if seconds else _box(row, medium["size"])
        reference = {"answers": answers, "evidence": evidence}
        return Problem(question, reference, medium, ("video" if seconds else "image",), family=medium["file"])

    def _medium(self, source: Path | bytes, is_video: bool, where: str) -> tuple[dict[str, Any], list[float]]:
        if isinstance(source, bytes):
            return self._stored(source, is_video, where)
        if (is_video, source) not in self._read:
            self._read[is_video, source] = self._stored(source, is_video, f"{where}: {source}")
        return self._read[is_video, source]

    def _stored(self, source: Path | bytes, is_video: bool, where: str) -> tuple[dict[str, Any], list[float]]:
        if is_video:
            video = read_video(source, where)
            return {"file": store_frames(self.assets, video.frames), "frames": len(video.frames)}, video.seconds
        size = read_picture(source, where).size
        data = source.read_bytes() if isinstance(source, Path) else source
        return {"file": store(self.assets, data), "size": list(size)}, []


def _medium_cell(row: Row) -> tuple[bool, Any]:
    """Whether it is a video, and its cell."""
    field = "video" if row.cells.get("video") else "image"
    cell = row.cells.get(field)
    if isinstance(cell, str) and cell.lstrip().startswith(("['", '["', "{")):
        cell = row.value(field)
    if isinstance(cell, list):
        if len(cell) > 1:
            raise InputError(f"{row.where}: a question is about one {field}, and this row has {len(cell)}")
        cell = cell[0] if cell else None
    cell = cell.strip() if isinstance(cell, str) else cell
    return field == "video" or (isinstance(cell, str) and cell[-6:].lower().endswith(ENDINGS)), cell


def _answers(row: Row) -> list[str]:
    listed = row.cells.get("answer")
    if isinstance(listed, str) and listed.lstrip().startswith(("['", '["')):
        listed = row.value("answer")
    if not isinstance(listed, list):
        return [text] if (text := row.text("answer", required=True)) else []
    texts = (as_text(own.get("answer") if isinstance(own, dict) else own, row.where, "answer") for own in listed)
    return list(dict.fromkeys(filter(None, map(str.strip, texts))))


def _choices(row: Row) -> dict[str, str]:
    if not (listed := row.value("choices")):
        return {}
    listed = list(listed.values()) if isinstance(listed, dict) else listed
    if not isinstance(listed, list) or len(listed) > len(ascii_uppercase):
        raise InputError(f'{row.where}: choices should be a list of up to 26, such as ["red", "blue"]')
    texts = zip(ascii_uppercase, (as_text(own, row.where, "choices").strip() for own in listed), strict=False)
    return {letter: re.sub(rf"^\(?{letter}[.):]\s+", "", text) for letter, text in texts}


def _chosen(row: Row, answers: list[str], choices: Mapping[str, str]) -> list[str]:
    """The answer may be a choice's text, its letter, or its place from 0, if these do not name different choices."""
    given = answers[0]
    found = {letter for letter, text in choices.items() if text.casefold() == given.casefold()}
    found |= {letter for place, letter in enumerate(choices) if given.upper().strip("().") in (letter, str(place))}
    if not found:
        raise InputError(f"{row.where}: the answer {given!r:.40} is none of the choices")
    if len({choices[letter] for letter in found}) > 1:
        names = " or ".join(sorted(found))
        raise InputError(f"{row.where}: the answer {given!r:.40} may be choice {names}; write it as in '{min(found)}.'")
    letter = min(found)
    others = {canonical(spelling) for own in choices.keys() - found for spelling in (own, choices[own])}
    return [letter, *(own for own in (f"{letter}. {choices[letter]}", choices[letter]) if canonical(own) not in others)]


def _box(row: Row, size: Size) -> list[float] | None:
    if (cell := row.cells.get("box")) in (None, "", []):
        return None
    numbers = [float(own) for own in re.findall(r"-?\d*\.?\d+(?:e-?\d+)?", str(cell)[:200])]
    if len(numbers) == 4 and max(numbers) <= 1:
        numbers = [share * side for share, side in zip(numbers, (*size, *size), strict=True)]
    box = Box(*numbers) if len(numbers) == 4 else Box(0, 0, 0, 0)
    if min(box.width, box.height) <= 0 or not (inside := box.within(Box(0, 0, *size))).area:
        raise InputError(
            f"{row.where}: box is {cell!r:.60}, but should be left, top, right, bottom in an image of "
            f"{size[0]} by {size[1]}, as pixels or as shares"
        )
    return list(inside)


def _moment(row: Row, seconds: list[float]) -> int | None:
    """The kept frame that is nearest."""
    if not (text := row.text("moment")):
        return None
    if not re.fullmatch(r"\d{1,9}([.,]\d+)?", text):
        raise InputError(f"{row.where}: moment is {text!r:.40}, but should be a number of seconds")
    return min(range(len(seconds)), key=lambda place: abs(seconds[place] - float(text.replace(",", "."))))
