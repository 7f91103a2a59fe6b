"""An episode of one gesture on one screen: a click, a box, a drag or a swipe."""

from copy import copy

from upturn.envs import Instance, Teacher
from upturn.envs.gui.app import LIST, ROW_HEIGHT, SIDE, State
from upturn.envs.gui.display import Display
from upturn.envs.gui.options import GuiOptions
from upturn.images.geometry import Point
from upturn.images.grounding import grounding
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, Tool, ToolCall, tool

TOOLS = {"point": "click", "box": "box", "drag": "drag", "swipe": "swipe"}
ENOUGH_OVERLAP = 0.5
ENOUGH_LENGTH = 0.5  # The shorter of a swipe and the recorded one, over the longer.


class Aiming(Instance):
    def __init__(self, options: GuiOptions, task: Task) -> None:
        self.task, self.display, self.state = task, Display.of(options, task), State.read(task.input["start"])
        controls = self.display.app.controls(self.state)
        self.targets = [controls[label] for label in task.input.get("labels", ())]
        self.result: Verdict | None = None

    @property
    def tools(self) -> list[Tool]:
        return [own for own in super().tools if own.name == TOOLS[self.task.input["kind"]]]

    async def opening(self) -> list[Message]:
        return self.display.opening(self.task.question, [self.display.shot(self.state)])

    @tool
    def click(self, point: str) -> Observation:
        """At x,y."""
        signals = self._with_size(grounding(self.display.view.point_in(point), self.targets[0]))
        return self._end(bool(signals["hit"]), signals["closeness"], signals)

    @tool
    def box(self, corners: str) -> Observation:
        """As left,top,right,bottom."""
        signals = self._with_size(grounding(self.display.view.box_in(corners), self.targets[0]))
        return self._end(signals["overlap"] >= ENOUGH_OVERLAP, signals["overlap"], signals)

    @tool
    def drag(self, ends: str) -> Observation:
        """From x,y to x,y."""
        first, last = (grounding(*pair) for pair in zip(self._ends(ends), self.targets, strict=True))
        signals = self._with_size({name: (first[name] + last[name]) / 2 for name in first})
        return self._end(signals["hit"] == 1, signals["hit"], signals)

    @tool
    def swipe(self, ends: str) -> Observation:
        """From x,y to x,y."""
        (start, end), (first, last) = self._ends(ends), self._recorded_swipe()
        across, down, wanted = end[0] - start[0], end[1] - start[1], last[1] - first[1]
        lengths = abs(down), abs(wanted)
        signals = {
            "swipe_start": float(LIST.holds(start)),
            "swipe_direction": float(down * wanted > 0 and abs(down) > abs(across)),
            "swipe_length": min(lengths) / max(lengths),
        }
        met = [signals["swipe_start"], signals["swipe_direction"], signals["swipe_length"] >= ENOUGH_LENGTH]
        return self._end(all(met), sum(met) / len(met), signals)

    async def verdict(self) -> Verdict:
        return self.result or Verdict(False, {"partial": 0.0, "moves": 0.0, "detours": 0.0})

    async def snapshot(self) -> Instance:
        return copy(self)

    def lesson(self) -> Teacher:
        (own,), points = self.tools, [target.centre for target in self.targets] or self._recorded_swipe()
        text = ",".join(self.display.spelt_click(self.state, point) for point in points)
        text = self.display.view.spelt(self.targets[0]) if own.name == "box" else text
        yield ToolCall(own.name, dict.fromkeys(own.parameters["properties"], text))

    def _recorded_swipe(self) -> list[Point]:
        """The finger goes against the scrolling, and stays on the list."""
        rows = self.task.input["rows"]
        start, length = SIDE - 1 if rows > 0 else LIST.top + 1, min(abs(rows), 2) * ROW_HEIGHT
        return [(SIDE / 2, start), (SIDE / 2, start - length if rows > 0 else start + length)]

    def _ends(self, text: str) -> list[Point]:
        return self.display.view.points_in(text, "x,y,x,y")

    def _with_size(self, signals: dict[str, float]) -> dict[str, float]:
        return signals | {"smallness": SIDE**2 / self.targets[0].area}

    def _end(self, success: bool, partial: float, signals: dict[str, float]) -> Observation:
        if self.result:
            return Observation("It is over.", done=True)
        partial = 1.0 if success else min(partial, 0.9)
        self.result = Verdict(success, {"partial": partial, "moves": 1.0, "detours": float(not success)})
        return Observation("Done.", True, signals | {"on_path": float(success), "right_tool": 1.0, "progress": partial})
