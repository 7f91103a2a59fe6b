"""One run of the program."""

from collections.abc import Awaitable, Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.envs import Instance
from upturn.envs.program.launching import Address, Ending
from upturn.envs.program.options import ProgramOptions
from upturn.envs.program.tasks import REPLIES, replies_of, tools_called
from upturn.envs.program.verdicts import Outcome, compared, turn_signals_in, verdict_of
from upturn.parts import import_member
from upturn.records import Message, Task, Verdict
from upturn.threads import run_either
from upturn.tools import Observation, Tool, ToolCall

Launcher = Callable[[Mapping[str, Any], Address, Path], Awaitable[Ending]]
GIVERS = {"answer": "what env.checker returns", "output": "the program's result or last line", "gateway": "the reward"}


class ProgramInstance(Instance):
    """Called without its program, as by `upturn grade`, it takes the last words for the program's output."""

    def __init__(self, task: Task, options: ProgramOptions, launcher: Launcher) -> None:
        self.task, self.options, self._launcher = task, options, launcher
        self._ending: Ending | None = None
        self._reward: Any = None
        self._calls: list[ToolCall] = []

    @property
    def waits_for_reward(self) -> bool:
        return self.options.reward == "gateway" and self.task.reference is not None

    async def opening(self) -> list[Message]:
        return [{"role": "user", "content": self.task.question}]

    @property
    def tools(self) -> list[Tool]:
        return tools_called(replies_of(self.task))

    async def launch(self, at: Address) -> Ending:
        """A program is given the reference only if it says the reward itself."""
        told = {"id": self.task.id, "question": self.task.question, "input": self._input}
        told |= {} if self.options.reward == "answer" else {"reference": self.task.reference}
        return await self._launcher(deepcopy(told), at, self._folder)

    def end(self, ending: Ending | None, reward: Mapping[str, Any] | None) -> None:
        """With no `ending`, the model has made the program fail."""
        self._ending, self._reward = ending, reward

    async def call(self, call: ToolCall) -> Observation:
        self._calls.append(call)
        if call.is_speech and self.options.reward == "answer":
            self.end(Ending(call.text, call.text), None)
        return Observation("")

    async def verdict(self) -> Verdict | None:
        task, options, ending = self.task, self.options, self._ending
        if task.reference is None:
            return None
        if self._calls and self._calls == replies_of(task):  # A demonstration is taken at its word.
            return verdict_of(True, "")
        if ending and options.reward == "answer" and not options.checker:
            return compared(ending.last, task.reference)
        verdict = verdict_of(await self._rewarded(), GIVERS[options.reward])
        if ending and options.checker and not verdict.answer:
            return replace(verdict, answer=compared(ending.last, None).answer)
        return verdict

    async def turn_signals(self, count: int) -> list[dict[str, float]]:
        """For each of the replies that the program got."""
        is_told = self.task.reference is not None and self.options.has_own_signals
        return turn_signals_in(await self._rewarded() if is_told else None, count)

    async def _rewarded(self) -> Any:
        """As the program or the checker says it."""
        task, options, ending = self.task, self.options, self._ending
        if ending is None:
            return False
        if self._reward is not None:
            return self._reward
        if options.reward == "gateway":
            raise TimeoutError(f"no reward came in env.reward_seconds ({options.reward_seconds:g})")
        if not options.checker:
            return ending.last
        outcome = Outcome(task.question, *deepcopy((self._input, task.reference)), ending.output, self._folder)
        self._reward = await run_either(partial(import_member(options.checker, "env.checker"), outcome))
        return self._reward

    async def close(self) -> None:
        if temporary := vars(self).pop("_temporary", None):
            temporary.cleanup()

    @property
    def _input(self) -> dict[str, Any]:
        return {name: value for name, value in self.task.input.items() if name != REPLIES}

    @cached_property
    def _temporary(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="upturn-", ignore_cleanup_errors=True)

    @property
    def _folder(self) -> Path:
        (folder := Path(self._temporary.name, "folder")).mkdir(exist_ok=True)
        return folder
