"""A board as an image: a coloured square for each cell, with the mark by which the rules name it."""

from functools import lru_cache

from upturn.images import Image

PIXELS = 256  # About so many to a side.
LEAST_CELL = 16
COLOURS = {"_": "white", "#": "grey", "O": "skyblue", "G": "lightgreen", "*": "lightgreen", "X": "orange"}
PLAYER = "gold"


@lru_cache(maxsize=1024)
def picture_of(rows: tuple[str, ...]) -> Image:
    from PIL import ImageDraw, ImageFont
    from PIL.Image import new

    side = max(PIXELS // len(rows), LEAST_CELL)
    picture, font = new("RGB", (side * len(rows[0]), side * len(rows))), ImageFont.load_default(side * 0.7)
    pen = ImageDraw.Draw(picture)
    for row, marks in enumerate(rows):
        for column, mark in enumerate(marks):
            left, top = column * side, row * side
            pen.rectangle((left, top, left + side - 1, top + side - 1), COLOURS.get(mark, PLAYER), "black")
            pen.text((left + side / 2, top + side / 2), mark.strip("_"), "black", font, anchor="mm")
    return Image.of(picture)
