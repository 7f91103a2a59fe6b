"""One episode with a question: look closer, or answer."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path

from upturn.envs import Instance
from upturn.envs.zoom.answers import canonical, is_right
from upturn.envs.zoom.lens import ImageLens, Lens
from upturn.images import PLACE
from upturn.records import Message, Verdict
from upturn.threads import run_detached
from upturn.tools import BadCall, Observation, Tool, ToolCall

FOUND = 0.5  # The partial credit of a wrong answer after the evidence was seen.
PYTHON = "Run code on the Pillow image `image`. show(x) shows one."


def _tool(name: str, argument: str, description: str) -> Tool:
    schema = {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]}
    return Tool(name, description, schema)


class Looking(Instance):
    def __init__(self, lens: Lens, run: Callable[[Path, str], Observation]) -> None:
        self.lens, self.rules, self.run = lens, lens.rules, run
        self.given: str | None = None
        self.zooms, self.cost, self.found, self.has_seen = 0, 0.0, False, False

    async def opening(self) -> list[Message]:
        first, question = await run_detached(self.lens.first), self.lens.task.question.replace(PLACE, "")
        user = {"role": "user", "content": f"{first.text}\n{question}".strip(), "images": list(first.images)}
        return [{"role": "system", "content": "Zoom, then answer." if self._is_forced else "Answer briefly."}, user]

    @property
    def tools(self) -> list[Tool]:
        tools = [_tool("zoom", *self.lens.usage)] if self.rules.zoom_by else []
        tools += [_tool("python", "code", PYTHON)] if self.rules.python and isinstance(self.lens, ImageLens) else []
        return [*tools, _tool("answer", "text", "Give the answer.")]

    async def call(self, call: ToolCall) -> Observation:
        if self._is_forced and not self.zooms:
            return self._counted(await run_detached(partial(self._forced, call)))
        (text,) = [call.text] if call.is_speech else self._arguments(call)
        if call.is_speech or call.name == "answer":
            self.given = text
            return Observation(text[:200], done=True)  # The episode is over: only people see this.
        if self.zooms >= self.rules.max_zooms:
            raise BadCall("no look is left; answer")
        look = partial(self.run, self.lens.path) if call.name == "python" else self.lens.zoom
        return self._counted(await run_detached(partial(look, text)))

    async def verdict(self) -> Verdict | None:
        if (reference := self.lens.task.reference) is None:
            return None
        right = is_right(self.given or "", reference["answers"])
        counts = {"answered": self.given is not None, "zooms": self.zooms, "zoomed": self.has_seen}
        signals = {name: float(value) for name, value in counts.items()}
        signals |= {"total_cost": self.cost, "partial": 1.0 if right else FOUND * self.found}
        return Verdict(right, signals, self.given and canonical(self.given))

    async def snapshot(self) -> Instance:
        return copy(self)

    @property
    def _is_forced(self) -> bool:
        return self.rules.must_zoom and bool(self.rules.zoom_by)

    def _arguments(self, call: ToolCall) -> list[str]:
        """A native call may give a tile or an answer as a number."""
        if isinstance(call.arguments, dict):
            spelt = {key: str(own) if type(own) in (int, float) else own for key, own in call.arguments.items()}
            call = replace(call, arguments=spelt)
        given = self.checked(call)
        return [given[name] for tool in self.tools if tool.name == call.name for name in tool.parameters["required"]]

    def _forced(self, call: ToolCall) -> Observation:
        try:
            return self.lens.zoom(call.text if call.is_speech else self._arguments(call)[0])
        except BadCall:
            return self.lens.whole()

    def _counted(self, seen: Observation) -> Observation:
        self.has_seen |= bool(seen.images)
        self.zooms, self.cost = self.zooms + 1, self.cost + seen.signals.get("cost", 0.0)
        self.found |= bool(seen.signals.get("found"))
        return seen
