"""A task's app as the policy meets it: in screenshots, and in its own coordinates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from upturn.envs.gui.app import SIDE, App, State
from upturn.envs.gui.drawing import Frame, Look, look_of, screenshot
from upturn.envs.gui.options import GuiOptions
from upturn.images import Image
from upturn.images.geometry import Box, Point, View, pairs_in
from upturn.records import Message, Task


@dataclass(frozen=True)
class Display:
    options: GuiOptions
    app: App
    look: Look
    has_pointer: bool

    @classmethod
    def of(cls, options: GuiOptions, task: Task, *, has_pointer: bool = False) -> Self:
        given = task.input
        app = App(options.seed, options.sections, options.pages, options.depth, given["layout"], given["opens"])
        return cls(options, app, look_of(options.seed, given["look"]), has_pointer)

    @cached_property
    def view(self) -> View:
        """Its original is the screen in tenths."""
        return View(Box(0, 0, SIDE, SIDE), (self.options.pixels, self.options.pixels), self.options.grid)

    def shot(self, state: State, banner: str = "") -> Image:
        app = self.app
        pointer = app.pointer(state) if self.has_pointer else None
        frame = Frame(state, tuple(app.controls(state).items()), app.last_row(state.trail), pointer, banner)
        return screenshot(frame, self.look, self.options.pixels)

    def opening(self, question: str, images: list[Image]) -> list[Message]:
        rules = f"Use the app. x and y run from 0 to {self.view.extent[0]}."
        rules += " A click is the way from the red pointer." * self.has_pointer
        return [{"role": "system", "content": rules}, {"role": "user", "content": question, "images": images}]

    def clicked(self, state: State, text: str) -> Point:
        """It raises `BadCall`."""
        if not self.has_pointer:
            return self.view.point_in(text)
        (offsets,) = pairs_in(text, "x,y")
        moved = zip(self.view.named(self.app.pointer(state)), offsets, self.view.extent, strict=True)
        return self.view.point(*(min(max(start + offset, 0), edge) for start, offset, edge in moved))

    def spelt_click(self, state: State, point: Point) -> str:
        """Halves are rounded up, so that on a coarse grid a control's width does not change the click."""
        x, y = self.view.named((point[0] + 1e-9, point[1]))
        left, top = self.view.named(self.app.pointer(state)) if self.has_pointer else (0, 0)
        return f"{x - left},{y - top}"
