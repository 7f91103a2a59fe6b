"""What can be asked of an image or a video: its first view, and the sharp ones."""

import re
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from upturn.envs.zoom.media import evenly, frame_of, seen
from upturn.envs.zoom.options import Rules
from upturn.hashing import seed_of
from upturn.images import PLACE, grounding
from upturn.images.geometry import Box, Point, View
from upturn.records import Task
from upturn.tools import BadCall, Observation

MOST_STRETCH = 8  # A narrower crop is widened.


class Lens(ABC):
    """An observation's `cost` is the share of the whole that it shows. `found` says that this holds the evidence."""

    def __init__(self, task: Task, assets: Path, rules: Rules) -> None:
        self.task, self.path, self.rules = task, assets / task.input["file"], rules
        self.evidence: Any = (task.reference or {}).get("evidence")

    @property
    @abstractmethod
    def usage(self) -> tuple[str, str]:
        """The name of the zoom's argument, and its description."""

    @abstractmethod
    def first(self) -> Observation: ...

    @abstractmethod
    def zoom(self, text: str) -> Observation:
        """It raises `BadCall`."""

    @abstractmethod
    def whole(self) -> Observation: ...

    @abstractmethod
    def taught(self) -> str | None:
        """The zoom that shows the evidence. None if there is no need, or nobody knows where that is."""


class ImageLens(Lens):
    def __init__(self, task: Task, assets: Path, rules: Rules) -> None:
        super().__init__(task, assets, rules)
        self.all = Box(0, 0, *task.input["size"])
        self.view = View.fitting(self.all, min(rules.view_side, task.input.get("view_side", 10**9)), rules.grid)
        self.target = Box(*self.evidence) if self.evidence else None

    @property
    def usage(self) -> tuple[str, str]:
        (across, down), count = self.view.extent, self.rules.tiles
        extent = f"0 to {across}" if across == down else f"0,0 to {across},{down}"
        return {
            "box": ("box", f"Enlarge left,top,right,bottom, from {extent}."),
            "point": ("point", f"Enlarge around x,y, from {extent}."),
        }.get(str(self.rules.zoom_by), ("tile", f"Enlarge a tile, 1 to {count**2} in {count} rows."))

    def first(self) -> Observation:
        return Observation("", images=(seen(self.path, self.view),))

    def zoom(self, text: str) -> Observation:
        count, whole = self.rules.tiles, self.all
        width, height = whole.width / count, whole.height / count
        if self.rules.zoom_by == "box":
            return self._crop(box := self.view.box_in(text), box)
        if self.rules.zoom_by == "point":
            x, y = point = self.view.point_in(text)
            return self._crop(self._around(x, y, width, height), point)
        if not re.fullmatch(r"[0-9]{1,3}", text := text.strip()) or not 1 <= int(text) <= count**2:
            raise BadCall(f"write a number from 1 to {count**2}")
        row, column = divmod(int(text) - 1, count)
        return self._crop(tile := Box(column * width, row * height, (column + 1) * width, (row + 1) * height), tile)

    def whole(self) -> Observation:
        return self._crop(self.all, None)

    def taught(self) -> str | None:
        if not (target := self.target):
            return None
        if self.rules.zoom_by == "point":
            return self.view.spelt(target.centre)
        if self.rules.zoom_by == "box":  # A step wider on each side, so that rounding leaves it an area.
            x, y = self.view.point(1, 1)
            wider = Box(target.left - x, target.top - y, target.right + x, target.bottom + y)
            return self.view.spelt(wider.within(self.all))
        (x, y), count = target.centre, self.rules.tiles
        return str(int(y * count / self.all.height) * count + int(x * count / self.all.width) + 1)

    def _around(self, x: float, y: float, width: float, height: float) -> Box:
        """At an edge it is moved, and not cut."""
        left = max(min(x - width / 2, self.all.width - width), 0)
        top = max(min(y - height / 2, self.all.height - height), 0)
        return Box(left, top, left + width, top + height).within(self.all)

    def _crop(self, box: Box, aim: Box | Point | None) -> Observation:
        least = max(box.width / MOST_STRETCH, box.height / MOST_STRETCH, 1)
        box = self._around(*box.centre, max(box.width, least), max(box.height, least))
        view, signals = View.fitting(box, self.rules.crop_side, enlarge=True), {"cost": box.area / self.all.area}
        if self.target and aim:
            # A crop that is hardly sharper than the first view finds nothing, whatever it holds.
            is_sharper = view.size[0] / view.region.width > 2 * self.view.size[0] / self.all.width
            shows = box.within(self.target).area >= min(self.target.area / 2, self.all.area / self.rules.tiles**2 / 2)
            found = box.holds(self.target.centre) and shows and is_sharper and box.area < self.all.area / 2
            signals |= {"found": float(found), **grounding.grounding(aim, self.target)}
        return Observation("", signals=signals, images=(seen(self.path, view),))


class VideoLens(Lens):
    def __init__(self, task: Task, assets: Path, rules: Rules, first_frames: list[int]) -> None:
        super().__init__(task, assets, rules)
        self.last = task.input["frames"] - 1
        self.opening = evenly(0, self.last, first_frames[seed_of(task.id, "frames") % len(first_frames)])

    @property
    def usage(self) -> tuple[str, str]:
        return "frames", f"See the frames first,last, from 0 to {self.last}."

    def first(self) -> Observation:
        return self._frames(self.opening, self.rules.view_side)

    def zoom(self, text: str) -> Observation:
        ends = [int(own) for own in re.findall(r"[0-9]{1,9}", text[:200])]
        if len(ends) not in (1, 2) or max(ends) > self.last:
            raise BadCall(f"write first,last, from 0 to {self.last}")
        numbers = evenly(min(ends), max(ends), self.rules.frames_at_once)
        signals = {"cost": len(numbers) / (self.last + 1)}
        signals |= {} if self.evidence is None else {"found": float(self.evidence in numbers)}
        return self._frames(numbers, self.rules.crop_side, signals)

    def whole(self) -> Observation:
        return self.zoom(f"0,{self.last}")

    def taught(self) -> str | None:
        """A stretch that does not give away more than the first frames tell."""
        if self.evidence is None or self.evidence in self.opening:
            return None
        first = self.evidence - self.evidence % self.rules.frames_at_once
        return f"{first},{min(first + self.rules.frames_at_once - 1, self.last)}"

    def _frames(self, numbers: list[int], side: int, signals: dict[str, float] | None = None) -> Observation:
        images = tuple(frame_of(self.path, number, side) for number in numbers)
        return Observation("".join(f"{n}:{PLACE}\n" for n in numbers).rstrip(), signals=signals or {}, images=images)
