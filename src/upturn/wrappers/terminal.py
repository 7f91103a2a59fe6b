from dataclasses import replace
from random import Random
from typing import Annotated, ClassVar

from pydantic import Field

from upturn import interpreter
from upturn.envs import Instance, Teacher, World
from upturn.hashing import fraction_of
from upturn.interpreter import shown
from upturn.parts import Nested
from upturn.records import Task, Verdict
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.tools import Observation, ToolCall, tool
from upturn.wrappers import Wrapper
from upturn.wrappers._interpreting import Interpreting

REQUEST = "request.txt"
WRITE = "_ = __import__('pathlib').Path({name!r}).write_text({text!r}, 'utf-8', 'replace')"
RUN = """import subprocess as s
r = s.run({command!r}, shell=True, stdin=s.DEVNULL, stdout=s.PIPE, stderr=s.STDOUT)
print(r.stdout.decode(errors='replace'), end='')
if r.returncode: print('Exit status', r.returncode)"""


class Terminal(Wrapper):
    """Adds a shell beside the environment's tools, with files that stay through the episode (UI-TARS-2)."""

    signals: ClassVar[frozenset[str]] = frozenset({"commands"})

    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap()
    filed: float = Field(0.0, ge=0, le=1, description="share of the tasks whose question is only in a file")
    shown_chars: int = Field(4000, ge=20, description="of a command's output")

    def start(self, inner: World, task: Task) -> Instance:
        if not self._is_filed(task):
            return _Shell(self, inner.start(task), None)
        return _Shell(self, inner.start(replace(task, question=f"Do what {REQUEST} says.")), task.question)

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        if self._is_filed(task):
            yield ToolCall("shell", {"command": f"cat {REQUEST}"})
        yield from inner.teacher(task, rng)

    def check(self) -> None:
        self.sandbox.check()

    def modules(self) -> list[str]:
        return [*super().modules(), *interpreter.MODULES]

    def _is_filed(self, task: Task) -> bool:
        return fraction_of("terminal", task.id) < self.filed


class _Shell(Interpreting):
    def __init__(self, options: Terminal, inner: Instance, request: str | None) -> None:
        super().__init__(inner, options.sandbox)
        self.options, self.request, self.commands = options, request, 0

    @tool
    async def shell(self, command: str) -> Observation:
        """Run a command. Files are kept."""
        self.commands, code = self.commands + 1, RUN.format(command=command)
        if self.interpreter is None and self.request is not None:
            code = f"{WRITE.format(name=REQUEST, text=self.request)}\n{code}"
        pause = await self._send(code=code)
        if pause.stopped:
            await self._end_interpreter()
        stopped = pause.stopped and f"{pause.stopped}; the files that you wrote are lost"
        return shown(pause.printed, self.options.shown_chars, ran=pause.ran, stopped=stopped)

    def signals(self, verdict: Verdict) -> dict[str, float]:
        return {"commands": float(self.commands)}
