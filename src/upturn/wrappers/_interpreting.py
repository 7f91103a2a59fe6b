"""For wrappers that keep a sandboxed interpreter through an episode."""

from collections.abc import Sequence
from functools import partial

from upturn.envs import Instance
from upturn.interpreter import Interpreter, Pause
from upturn.sandboxes import Sandbox
from upturn.threads import run_detached
from upturn.wrappers import Wrapped


class Interpreting(Wrapped):
    """The interpreter starts with the first message. From then on, a fork replays the calls."""

    def __init__(self, inner: Instance, sandbox: Sandbox) -> None:
        super().__init__(inner)
        self.sandbox = sandbox
        self.interpreter: Interpreter | None = None

    async def snapshot(self) -> Instance | None:
        return None if self.interpreter else await super().snapshot()

    async def close(self) -> None:
        try:
            await self._end_interpreter()
        finally:
            await self.inner.close()

    def _functions(self) -> Sequence[tuple[str, str, Sequence[str]]]:
        """Those that the interpreter is given."""
        return ()

    async def _send(self, **message: str) -> Pause:
        if self.interpreter is None:
            self.interpreter = await run_detached(partial(Interpreter, self.sandbox, self._functions()))
        return await run_detached(partial(self.interpreter.send, message))

    async def _end_interpreter(self) -> None:
        if ending := self.interpreter:
            self.interpreter = None
            await run_detached(ending.close)
