"""Running the agent's code."""

from contextlib import suppress
from functools import lru_cache, partial

from upturn.envs.math.arithmetic import NotArithmetic, as_python_would
from upturn.interpreter import run_alone, shown
from upturn.sandboxes import Sandbox
from upturn.threads import run_detached
from upturn.tools import Observation

REMEMBERED_PROGRAMS = 1024


class Runner:
    def __init__(self, sandbox: Sandbox, most: int) -> None:
        self.most = most
        # A program starts from nothing, and the episodes of a group often write the same one.
        self._in_sandbox = lru_cache(REMEMBERED_PROGRAMS)(partial(run_alone, sandbox, most=most))

    async def __call__(self, code: str) -> Observation:
        with suppress(NotArithmetic):  # A sum needs no sandbox, whose start costs a thousand times as much.
            return shown(str(as_python_would(code)), self.most, ran=True)
        return await run_detached(partial(self._in_sandbox, code))
