"""A video that plays on, a frame a turn, while a user makes, changes and cancels a standing request."""

from collections.abc import Iterator
from copy import copy
from functools import cache
from random import Random

from upturn.envs import Instance, Teacher
from upturn.envs.problems import Problem
from upturn.envs.zoom.scenes import COLOURS, scene
from upturn.images import Image
from upturn.records import Message, Task, Verdict
from upturn.tools import Observation, ToolCall, tool

FRAMES = 6


def stream(rng: Random) -> Iterator[Problem]:
    """Its reference says of each frame whether the request then standing is met."""
    palette = rng.sample(list(COLOURS), 3)
    while True:
        colours, later = rng.choices(palette, k=FRAMES), rng.choice([palette[1], None])
        change = rng.randint(2, FRAMES - 2)
        due = [colour == (palette[0] if n < change else later) for n, colour in enumerate(colours)]
        if any(due) and not all(due) and palette[0] in colours[change:]:
            break
    words = f"Make that {later}." if later else "No more alerts."
    script = {"colours": colours, "said": [words * (n == change) for n in range(FRAMES)]}
    yield Problem(f"Alert me to every {palette[0]} frame.", due, script, ("stream",))


def watcher(task: Task) -> Teacher:
    for due in task.reference:
        yield ToolCall("alert" if due else "wait", {})


@cache
def _frame(colour: str) -> Image:
    return Image.of(scene(colour))


class Watching(Instance):
    def __init__(self, task: Task) -> None:
        self.task = task
        self.alerts: tuple[bool, ...] = ()

    async def opening(self) -> list[Message]:
        first = {"role": "user", "content": self.task.question, "images": [_frame(self.task.input["colours"][0])]}
        return [{"role": "system", "content": "Watch the video."}, first]

    @tool
    async def wait(self) -> Observation:
        """Let this frame pass."""
        return self._next(False)

    @tool
    async def alert(self) -> Observation:
        """Tell the user of this frame."""
        return self._next(True)

    async def verdict(self) -> Verdict:
        due = self.task.reference
        hits = sum(said and wanted for said, wanted in zip(self.alerts, due, strict=False))
        return Verdict(list(self.alerts) == due, {"partial": 2 * hits / (sum(self.alerts) + sum(due))})

    async def snapshot(self) -> Instance:
        return copy(self)

    def _next(self, alert: bool) -> Observation:
        self.alerts += (alert,)
        if (number := len(self.alerts)) >= FRAMES:
            return Observation("", done=True)
        return Observation(self.task.input["said"][number], images=(_frame(self.task.input["colours"][number]),))
