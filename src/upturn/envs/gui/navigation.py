"""An episode of moving through the app: a whole route, or one move of it."""

from copy import copy

from upturn.envs import Instance, Teacher
from upturn.envs.gui.app import Move, State
from upturn.envs.gui.display import Display
from upturn.envs.gui.options import GuiOptions
from upturn.envs.gui.tasks import request
from upturn.images import Image
from upturn.images.geometry import Box
from upturn.images.grounding import grounding
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, ToolCall, tool

KINDS = ("route", "step", "shift")


class Navigation(Instance):
    """It ends at the goal, or as soon as the moves that are left cannot reach it."""

    def __init__(self, options: GuiOptions, task: Task) -> None:
        self.options, self.task, self.kind = options, task, task.input["kind"]
        self.display = Display.of(options, task, has_pointer=options.pointer)
        self.app, self.code = self.display.app, task.input.get("code")
        self.state, self.goal = State.read(task.input["start"]), State.read(task.input["goal"])
        self.instead = State.read(task.input["instead"]) if "instead" in task.input else None
        self.shortest = self.distance
        self.moves, self.detours, self.has_looked = 0, 0, False

    @property
    def distance(self) -> int:
        return self.app.distance(self.state, self.goal)

    @property
    def partial(self) -> float:
        gained = max(0, self.shortest - self.distance)
        return gained / self.shortest if self.kind == "route" else float(gained)

    @property
    def is_over(self) -> bool:
        if self.kind != "route":
            return self.moves > 0
        return not self.distance or self.moves + self.distance > self.shortest + self.options.spare_moves

    @property
    def tools(self) -> list[Tool]:
        return [own for own in super().tools if own.name != "look" or self.options.regions]

    async def opening(self) -> list[Message]:
        images = [*map(self.display.shot, (self.state, self.goal))] if self.kind == "shift" else self._frames()
        return self.display.opening(self.task.question, images)

    @tool
    def look(self, corners: str) -> Observation:
        """First mark the control: left,top,right,bottom."""
        box = self.display.view.box_in(corners)
        if self.has_looked:
            raise BadCall("you have looked; now act")
        self.has_looked = True
        return Observation("Now act.", signals=grounding(box, target) if (target := self._target()) else {})

    @tool
    def click(self, point: str) -> Observation:
        """At x,y."""
        aim, target = self.display.clicked(self.state, point), self._target()
        label = next((label for label, box in self.app.controls(self.state).items() if box.holds(aim)), "")
        return self._move(Move("click", label), grounding(aim, target) if target else {})

    @tool
    def type(self, text: str) -> Observation:
        """A code."""
        if not text.strip():
            raise BadCall("write what to type")
        return self._move(Move("type", "" if text.strip() == self.code else "a wrong code"), {})

    @tool
    def scroll(self, direction: str) -> Observation:
        """up or down."""
        if (direction := direction.strip().lower()) not in ("up", "down"):
            raise BadCall("scroll up or down")
        return self._move(Move("scroll", direction), {})

    @tool
    def back(self) -> Observation:
        """One screen."""
        return self._move(Move("back"), {})

    async def verdict(self) -> Verdict:
        signals = {"partial": self.partial, "moves": float(self.moves), "detours": float(self.detours)}
        return Verdict(self.partial == 1, signals)

    async def snapshot(self) -> Instance:
        return copy(self)

    def lesson(self) -> Teacher:
        """A shortest way, which it takes itself."""
        while not self.is_over:
            move = self.app.best_moves(self.state, self.goal)[0]
            if move.tool == "click":
                box = self.app.controls(self.state)[move.what]
                if self.options.regions:
                    yield ToolCall("look", {"corners": self.display.view.spelt(box)})
                yield ToolCall("click", {"point": self.display.spelt_click(self.state, box.centre)})
            else:
                arguments = {"type": {"text": self.code}, "scroll": {"direction": move.what}, "back": {}}
                yield ToolCall(move.tool, arguments[move.tool])
            self._take(move)

    def _move(self, move: Move, signals: dict[str, float]) -> Observation:
        if self.is_over:
            return Observation("It is over.", done=True)
        before, partial, best = self.state, self.partial, self.app.best_moves(self.state, self.goal)
        after = self.app.moves(before).get(move, before)
        signals |= {
            "on_path": float(move in best),
            "right_tool": float(any(own.tool == move.tool for own in best)),
            "nearer": float(self.distance - self.app.distance(after, self.goal)),
            "tool_error": float(after == before),
        }
        news = self._take(move)
        signals["progress"] = self.partial - partial
        if self.is_over:
            return Observation("Done." if self.partial == 1 else "That did not get there.", True, signals)
        if after == before:
            return Observation(f"Nothing happened. {news}".strip(), signals=signals)
        return Observation(news, signals=signals, images=tuple(self._frames()))

    def _take(self, move: Move) -> str:
        """Returns what the user says meanwhile."""
        self.detours += move not in self.app.best_moves(self.state, self.goal)
        self.state = self.app.moves(self.state).get(move, self.state)
        self.moves, self.has_looked = self.moves + 1, False
        if self.instead is None or self.is_over:
            return ""
        lost = self.moves + self.distance - self.shortest
        self.goal, self.instead = self.instead, None
        self.shortest = self.moves + self.distance - lost
        return f"Wait, not that. {request(self.app, self.goal, None if self.options.fleeting_codes else self.code)}"

    def _target(self) -> Box | None:
        """The control that is to be clicked now, if one is."""
        labels = [move.what for move in self.app.best_moves(self.state, self.goal) if move.tool == "click"]
        return self.app.controls(self.state)[labels[0]] if labels else None

    def _frames(self) -> list[Image]:
        """A fleeting code is gone by the time that the screen has settled."""
        is_seen = self.state.locked and self.options.fleeting_codes and self.options.recording
        flash = [self.display.shot(self.state, f"Code: {self.code}")] if is_seen else []
        return [*flash, self.display.shot(self.state)]
