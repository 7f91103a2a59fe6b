import keyword
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from random import Random
from typing import Annotated, ClassVar

from pydantic import Field

from upturn import interpreter
from upturn.envs import Instance, Teacher, World
from upturn.images import Image
from upturn.interpreter import STOPPED, Pause, shown
from upturn.parts import Nested
from upturn.records import Message, Task, Verdict
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.tools import BadCall, Observation, Tool, ToolCall, tool, tools_of
from upturn.wrappers import Wrapper, with_instruction
from upturn.wrappers._interpreting import Interpreting

TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "array": "list", "object": "dict"}
MOST_IMAGES = 4  # Of those that a cell's calls bring, the last are shown.


class Notebook(Wrapper):
    """The agent writes cells in a Python interpreter that keeps its variables, where the tools are functions (L0).

    The tools run outside the sandbox, and their arguments are checked as those of any call are.
    """

    signals: ClassVar[frozenset[str]] = frozenset({"cells", "failed_cells"})

    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap()
    calls: int = Field(20, ge=1, description="of tools, in one cell")
    shown_chars: int = Field(4000, ge=20, description="of a cell's output")
    teaches_functions: bool = Field(False, description="the teacher defines a function for each tool, and calls that")

    def start(self, inner: World, task: Task) -> Instance:
        return _Cells(self, inner.start(task))

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        script = inner.teacher(task, rng)
        with suppress(StopIteration):
            call = next(script)
            while True:
                code, name = _as_code(call), _identifier(call.name)
                if self.teaches_functions:
                    code = f"def do_{name}(**k): return {name}(**k)\ndo_{code}"
                call = script.send((yield call if call.is_speech else ToolCall("cell", {"code": code})))

    def check(self) -> None:
        self.sandbox.check()

    def modules(self) -> list[str]:
        return [*super().modules(), *interpreter.MODULES]


class _Cells(Interpreting):
    def __init__(self, options: Notebook, inner: Instance) -> None:
        super().__init__(inner, options.sandbox)
        self.options = options
        self.cells = self.failed_cells = 0

    async def opening(self) -> list[Message]:
        opening = await self.inner.opening()
        functions = "\n".join(map(_signature, self.inner.tools))
        return with_instruction(opening, f"Functions:\n{functions}") if functions else opening

    @property
    def tools(self) -> list[Tool]:
        return list(tools_of(type(self)).values())

    async def call(self, call: ToolCall) -> Observation:
        return await (self.inner.call(call) if call.is_speech else Instance.call(self, call))

    @tool
    async def cell(self, code: str) -> Observation:
        """Run Python. Variables are kept."""
        signals: Counter[str] = Counter()
        pause, images = await self._send(code=code), list[Image]()
        printed, calls, deadline = pause.printed, 0, time.monotonic() + self.options.sandbox.seconds
        while asked := pause.call:
            if (calls := calls + 1) > self.options.calls:
                pause = Pause("", stopped=f"a cell may call tools at most {self.options.calls} times")
                break
            if time.monotonic() > deadline:  # Or many slow calls would reach the deadline that leaves it unscored.
                pause, printed = Pause("", stopped=STOPPED["time"]), ""
                break
            try:
                if not asked[0]:
                    raise BadCall("there is no such tool")
                seen = await self.inner.call(ToolCall(*asked))
            except BadCall as fault:
                signals["malformed"] += 1
                pause = await self._send(refusal=str(fault))
            else:
                signals.update(seen.signals)
                images += seen.images
                if seen.done:
                    self.cells += 1
                    return replace(seen, signals=dict(signals))
                pause = await self._send(text=seen.text)
            printed += pause.printed
        self.cells, self.failed_cells = self.cells + 1, self.failed_cells + (not pause.ran)
        if pause.stopped:
            await self._end_interpreter()
        stopped = pause.stopped and f"{pause.stopped}; all variables are lost"
        seen = shown(printed, self.options.shown_chars, ran=pause.ran, stopped=stopped)
        return replace(seen, signals={**seen.signals, **signals}, images=tuple(images[-MOST_IMAGES:]))

    def signals(self, verdict: Verdict) -> dict[str, float]:
        return {"cells": float(self.cells), "failed_cells": float(self.failed_cells)}

    def _functions(self) -> list[tuple[str, str, list[str]]]:
        return [(_identifier(t.name), t.name, _parameters(t)) for t in self.inner.tools]


def _identifier(name: str) -> str:
    word = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{word}_" if keyword.iskeyword(word) else word


def _parameters(tool: Tool) -> list[str]:
    return list(tool.parameters.get("properties", {}))


def _signature(tool: Tool) -> str:
    parameters = []
    for name, spec in tool.parameters.get("properties", {}).items():
        kind = " | ".join(map(repr, spec.get("enum", ()))) or TYPES.get(str(spec.get("type")))
        default = repr(spec["default"]) if "default" in spec else "..."
        optional = "" if name in tool.parameters.get("required", ()) else f" = {default}"
        parameters.append(f"{name}{f': {kind}' if kind else ''}{optional}")
    return f"{_identifier(tool.name)}({', '.join(parameters)}) {tool.description}"


def _as_code(call: ToolCall) -> str:
    given = call.arguments.items()
    words = (f"{key}={value!r}" if _identifier(key) == key else f"**{ ({key: value})!r}" for key, value in given)
    return f"{_identifier(call.name)}({', '.join(words)})"
