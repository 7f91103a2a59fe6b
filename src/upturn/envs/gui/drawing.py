"""Screenshots, drawn with Pillow and its own font."""

from colorsys import hls_to_rgb
from functools import cache, lru_cache
from random import Random
from typing import TYPE_CHECKING, NamedTuple

from upturn.envs.gui.app import LIST, ROWS, SIDE, State
from upturn.hashing import seed_of
from upturn.images import Image
from upturn.images.geometry import Box

if TYPE_CHECKING:
    from PIL.ImageFont import FreeTypeFont, ImageFont

Colour = tuple[int, ...]
TITLE, FIELD, BANNER = Box(0, 0, SIDE, 1.5), Box(2, 5, 8, 7), Box(1, 8, 9, 9.6)
LETTERS = 0.82  # Their height, in tenths of the screen.


class Look(NamedTuple):
    paper: Colour
    ink: Colour
    bar: Colour
    control: Colour
    corner: float


class Frame(NamedTuple):
    """All that a screenshot shows. Screens that look alike are equal frames, and are drawn once."""

    state: State
    controls: tuple[tuple[str, Box], ...]
    last_row: int
    pointer: tuple[int, int] | None = None
    banner: str = ""


@cache
def look_of(seed: int, number: int) -> Look:
    if not number:
        return Look((255, 255, 255), (0, 0, 0), (190, 205, 235), (232, 236, 244), 0.25)
    rng = Random(seed_of(seed, "look", number))
    hue, is_dark = rng.random(), number % 2

    def colour(turn: float, lightness: float) -> Colour:
        shares = hls_to_rgb((hue + turn) % 1, 1 - lightness if is_dark else lightness, 0.6)
        return tuple(round(255 * share) for share in shares)

    return Look(colour(0, 0.94), colour(0, 0.04), colour(0, 0.75), colour(rng.random(), 0.82), rng.uniform(0, 0.7))


@lru_cache(maxsize=4096)
def screenshot(frame: Frame, look: Look, pixels: int) -> Image:
    canvas, (trail, row, locked) = _Canvas(look, pixels), frame.state
    canvas.panel(TITLE, look.bar)
    canvas.write(" > ".join(trail) or "Home", TITLE)
    for label, box in frame.controls:
        canvas.control(box, look.control)
        canvas.write(label, box)
    if frame.last_row:
        each = LIST.height / (frame.last_row + ROWS)
        canvas.panel(Box(9.45, LIST.top, 9.85, LIST.bottom), look.control)
        canvas.panel(Box(9.45, LIST.top + row * each, 9.85, LIST.top + (row + ROWS) * each), look.ink)
    if locked:
        canvas.write("Type the code", Box(0, 3, SIDE, 4))
        canvas.control(FIELD, look.paper)
    elif not frame.controls:
        canvas.write(f"This is {trail[-1]}", FIELD)
    if frame.banner:
        canvas.control(BANNER, look.bar)
        canvas.write(frame.banner, BANNER)
    if frame.pointer:
        canvas.arrow(*frame.pointer)
    return Image.of(canvas.picture)


class _Canvas:
    def __init__(self, look: Look, pixels: int) -> None:
        from PIL import Image as Pillow
        from PIL import ImageDraw

        self.look, self.unit = look, pixels / SIDE
        self.picture = Pillow.new("RGB", (pixels, pixels), look.paper)
        self.pen = ImageDraw.Draw(self.picture)

    def panel(self, box: Box, colour: Colour) -> None:
        self.pen.rectangle(self._edges(box), colour)

    def control(self, box: Box, colour: Colour) -> None:
        line = max(1, round(self.unit / 16))
        self.pen.rounded_rectangle(self._edges(box), round(self.look.corner * self.unit), colour, self.look.ink, line)

    def write(self, text: str, box: Box) -> None:
        centre = (box.centre[0] * self.unit, box.centre[1] * self.unit)
        self.pen.text(centre, text, self.look.ink, _font(round(LETTERS * self.unit)), anchor="mm")

    def arrow(self, x: float, y: float) -> None:
        corners = [(x, y), (x, y + 0.95), (x + 0.26, y + 0.66), (x + 0.66, y + 0.66)]
        self.pen.polygon([(a * self.unit, b * self.unit) for a, b in corners], (230, 30, 30), self.look.ink)

    def _edges(self, box: Box) -> tuple[int, int, int, int]:
        left, top, right, bottom = (round(edge * self.unit) for edge in box)
        return left, top, right - 1, bottom - 1


@cache
def _font(size: int) -> "FreeTypeFont | ImageFont":
    from PIL import ImageFont

    return ImageFont.load_default(size)
