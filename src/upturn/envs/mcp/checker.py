"""The user's own checker: a function from an episode's `Outcome` to its verdict."""

import asyncio
import inspect
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.parts import import_member
from upturn.records import Verdict
from upturn.threads import run_detached
from upturn.tools import ToolCall

Checker = Callable[["Outcome"], Any]


@dataclass(frozen=True)
class Outcome:
    question: str
    row: Mapping[str, Any]  # The task's other columns.
    expected: list[str]  # Its answers.
    answer: str | None  # The agent's last words. None if it ran out of turns.
    calls: list[ToolCall]
    folder: Path  # The servers' working folder.
    passed: bool | None  # The verdict on the task's `answer` and `state`. None if it has neither.
    _read: Callable[[str, dict[str, Any]], Coroutine[Any, Any, tuple[str, bool]]] = field(repr=False)
    _loop: asyncio.AbstractEventLoop = field(repr=False, default_factory=asyncio.get_running_loop)

    def call(self, tool: str, /, **arguments: Any) -> str:
        """What a tool of the episode's servers says now, be it offered to the agent or not."""
        text, failed = asyncio.run_coroutine_threadsafe(self._read(tool, arguments), self._loop).result()
        return f"Error: {text}" if failed else text


def import_checker(name: str) -> Checker:
    found = import_member(name, "env.checker")
    if not callable(found) or inspect.iscoroutinefunction(found):
        raise InputError(f"env.checker is {name}, which should be a function of one outcome, and not async")
    return found


async def judged(checker: Checker, outcome: Outcome) -> Verdict:
    found = await run_detached(lambda: checker(outcome))
    if isinstance(found, Verdict):
        return replace(found, signals={"partial": float(found.success), **found.signals})
    if not isinstance(found, int | float) or not 0 <= found <= 1:
        raise TypeError(f"env.checker should return a bool, a score from 0 to 1 or a Verdict, not {found!r:.60}")
    return Verdict(found == 1, {"partial": float(found)})
