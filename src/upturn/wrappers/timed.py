import time
from dataclasses import replace
from typing import ClassVar

from upturn.envs import Instance, World
from upturn.records import Task
from upturn.tools import SECONDS, Observation, ToolCall
from upturn.wrappers import Wrapped, Wrapper


class Timed(Wrapper):
    """Each turn gets the time that its calls took, as a signal. Equal runs then no longer give equal records."""

    turn_signals: ClassVar[frozenset[str]] = frozenset({SECONDS})

    def start(self, inner: World, task: Task) -> Instance:
        return _Clocked(inner.start(task))


class _Clocked(Wrapped):
    async def call(self, call: ToolCall) -> Observation:
        started = time.perf_counter()
        seen = await self.inner.call(call)
        return replace(seen, signals={**seen.signals, SECONDS: time.perf_counter() - started})
