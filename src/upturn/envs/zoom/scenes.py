"""Synthesised images and videos. Their numbers cannot be read in the view that an episode opens with."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont
from PIL.Image import Image as Picture

from upturn.envs.problems import Problem
from upturn.envs.zoom.media import evenly, store_frames, store_picture
from upturn.images.geometry import Box

COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 160, 50),
    "blue": (30, 70, 220),
    "yellow": (245, 220, 30),
    "orange": (250, 140, 20),
    "purple": (130, 40, 170),
    "pink": (250, 150, 195),
    "brown": (125, 75, 30),
    "black": (20, 20, 20),
}
SIDES = {"circle": 60, "square": 4, "triangle": 3}
CELL, CELLS, TYPE = 512, 3, 28
SMALL = 128  # A board's first view is never larger. Its digits are under 2 pixels high there.
SCENES, SCENE_FRAMES, FRAME = 4, 4, 256


@cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


def board(rng: Random, assets: Path, plain_share: float) -> Iterator[Problem]:
    """Nine shapes, each of its own colour and with a small number on it; and a question about each."""
    picture = Pillow.new("RGB", (CELL * CELLS,) * 2, "white")
    pen, asked = ImageDraw.Draw(picture), list[tuple[str, str, list[float] | None]]()
    for place, colour in enumerate(rng.sample(list(COLOURS), CELLS**2)):
        x, y = ((index + 0.5) * CELL + rng.randint(-50, 50) for index in (place % CELLS, place // CELLS))
        shape, number, radius = rng.choice(list(SIDES)), str(rng.randint(10, 99)), rng.randint(160, 200)
        pen.regular_polygon((x, y, radius), SIDES[shape], fill=COLOURS[colour])
        pen.rectangle(label := Box(x - TYPE, y - TYPE * 0.75, x + TYPE, y + TYPE * 0.75), fill="white")
        pen.text(label.centre, number, "black", font(TYPE), anchor="mm")
        if rng.random() < plain_share:
            asked.append((f"Which shape is {colour}?", shape, None))
        else:
            asked.append((f"What number is on the {colour} shape?", number, [x - 100, y - 100, x + 100, y + 100]))
    medium = {"file": store_picture(assets, picture), "size": list(picture.size), "view_side": SMALL}
    for question, answer, box in asked:
        reference = {"answers": [answer], "evidence": box}
        yield Problem(question, reference, medium, ("zoom" if box else "plain",))


def clip(rng: Random, assets: Path, fewest_frames: int) -> Iterator[Problem]:
    """Scenes of one colour each. A number flashes in one frame of each, which the fewest first frames miss."""
    frames, asked, first = list[Picture](), [], evenly(0, SCENES * SCENE_FRAMES - 1, fewest_frames)
    for colour in rng.sample(list(COLOURS), SCENES):
        own = range(len(frames), len(frames) + SCENE_FRAMES)
        moment, number = rng.choice([n for n in own if n not in first] or own), str(rng.randint(10, 99))
        frames += [scene(colour, number * (n == moment)) for n in own]
        asked.append((f"What number appears in the {colour} scene?", {"answers": [number], "evidence": moment}))
    medium = {"file": store_frames(assets, frames, lossless=True), "frames": len(frames)}
    return (Problem(question, own, medium, ("video",)) for question, own in asked)


def scene(colour: str, text: str = "") -> Picture:
    picture = Pillow.new("RGB", (FRAME, FRAME), COLOURS[colour])
    if text:
        (pen := ImageDraw.Draw(picture)).rectangle((64, 88, 192, 168), fill="white")
        pen.text((128, 128), text, "black", font(64), anchor="mm")
    return picture
