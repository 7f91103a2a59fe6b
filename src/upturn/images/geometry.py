"""Boxes, and the way from a policy's coordinates on a resized view to the pixels of the original."""

import re
from dataclasses import dataclass
from math import ceil, floor
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import Field

from upturn.tools import BadCall

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

Size = tuple[int, int]
Point = tuple[float, float]
NUMBER = re.compile(r"(?<![\w.])-?\d{1,9}(?:\.\d{1,9})?(?!\d)", re.ASCII)
Grid = Annotated[
    int | None, Field(ge=2, le=10_000, description="coordinates run from 0 to this; null: the shown image's pixels")
]


class Box(NamedTuple):
    """Edges lie between pixels, so (0, 0, width, height) is a whole image."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def between(cls, a: Point, b: Point) -> "Box":
        """Any two opposite corners."""
        return cls(min(a[0], b[0]), min(a[1], b[1]), max(a[0], b[0]), max(a[1], b[1]))

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> Point:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    def holds(self, point: Point) -> bool:
        return self.left <= point[0] <= self.right and self.top <= point[1] <= self.bottom

    def within(self, other: "Box") -> "Box":
        """The part that is inside the other. It may have no area."""
        left, right = (min(max(x, other.left), other.right) for x in (self.left, self.right))
        top, bottom = (min(max(y, other.top), other.bottom) for y in (self.top, self.bottom))
        return Box(left, top, right, bottom)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.within(other).area
        return shared and shared / (self.area + other.area - shared)

    def in_pixels(self) -> tuple[int, int, int, int]:
        """All that it touches."""
        left, top, right, bottom = (round(edge, 6) for edge in self)
        return floor(left), floor(top), ceil(right), ceil(bottom)


@dataclass(frozen=True)
class View:
    """A `region` of an original, shown at some `size`.

    The policy's coordinates run from 0 to `grid` along both sides, which holds however a model's processor resizes the
    image. Without a grid, they are the view's pixels.
    """

    region: Box
    size: Size
    grid: int | None = None

    @classmethod
    def fitting(cls, region: Box, side: int, grid: int | None = None, *, enlarge: bool = False) -> "View":
        """With whole pixels, and a longer side of at most `side`."""
        region = Box(*region.in_pixels())
        scale = side / max(region.width, region.height)
        scale = scale if enlarge else min(scale, 1.0)
        return cls(region, (max(1, round(region.width * scale)), max(1, round(region.height * scale))), grid)

    def of(self, original: "Picture") -> "Picture":
        from PIL.Image import Resampling

        return original.crop(self.region.in_pixels()).resize(self.size, Resampling.LANCZOS)

    @property
    def extent(self) -> Size:
        """The policy's coordinates of the lower right corner."""
        return (self.grid, self.grid) if self.grid else self.size

    def point(self, x: float, y: float) -> Point:
        """In the original."""
        region, (across, down) = self.region, self.extent
        return region.left + x * region.width / across, region.top + y * region.height / down

    def named(self, point: Point) -> tuple[int, int]:
        """The policy's nearest coordinates for a point of the original."""
        region, (across, down) = self.region, self.extent
        x, y = (point[0] - region.left) * across / region.width, (point[1] - region.top) * down / region.height
        return round(x), round(y)

    def point_in(self, text: str) -> Point:
        """In the original, from what the policy wrote. It raises `BadCall`."""
        return self.points_in(text, "x,y")[0]

    def box_in(self, text: str) -> Box:
        """Likewise. It has an area."""
        if not (box := Box.between(*self.points_in(text, "left,top,right,bottom"))).area:
            raise BadCall("the box has no area")
        return box

    def spelt(self, aim: Point | Box) -> str:
        """As the policy would write it."""
        corners = [(aim.left, aim.top), (aim.right, aim.bottom)] if isinstance(aim, Box) else [aim]
        return ",".join(str(value) for corner in corners for value in self.named(corner))

    def points_in(self, text: str, form: str) -> list[Point]:
        """In the original, from what the policy wrote in a `form` such as x,y,x,y. It raises `BadCall`."""
        pairs, (across, down) = pairs_in(text, form), self.extent
        if not all(0 <= x <= across and 0 <= y <= down for x, y in pairs):
            raise BadCall(f"x runs from 0 to {across}, and y from 0 to {down}")
        return [self.point(x, y) for x, y in pairs]


def pairs_in(text: str, form: str) -> list[Point]:
    """The coordinates that a policy wrote. It raises `BadCall` unless they are as many as in `form`, such as x,y."""
    numbers = [float(own) for own in NUMBER.findall(text[:200])]
    if len(numbers) != form.count(",") + 1:
        raise BadCall(f"write {form}")
    return list(zip(numbers[::2], numbers[1::2], strict=True))
