"""The browser's thread. Its event loop outlasts those of the rollout's steps, and runs while a model holds them up."""

import asyncio
import atexit
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

from upturn.envs.browser.chromium import Chromium
from upturn.envs.browser.program import Program
from upturn.processes import allow_many_files

T = TypeVar("T")
CONTEXTS_PER_RUN = 1000  # The browser and its driver grow with each. After so many, they are replaced when idle.


class Host:
    """Used once. Only `run` and `close` are for other threads."""

    def __init__(self, program: Program) -> None:
        allow_many_files()
        self.program, self.is_closed = program, False
        self._chromium: Chromium | None = None
        self._changing, self._ending = asyncio.Lock(), asyncio.Event()
        started: Future[asyncio.AbstractEventLoop] = Future()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(started),), name="browser", daemon=True)
        self._thread.start()
        self._loop = started.result()
        atexit.register(self.close)

    async def run(self, work: Coroutine[Any, Any, T]) -> T:
        if self.is_closed:
            work.close()
            raise RuntimeError("the browser has been closed")
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    def close(self) -> None:
        atexit.unregister(self.close)
        self.is_closed = True
        with suppress(RuntimeError):  # It has been closed before.
            self._loop.call_soon_threadsafe(self._ending.set)
        self._thread.join()

    async def lend(self, user: object) -> Chromium:
        """A running browser. The user takes itself out of its `users` when it is done."""
        chromium = await asyncio.shield(self._running())  # An episode that gives up must not leave half a start.
        chromium.users.add(user)
        chromium.lent += 1
        return chromium

    async def end_if_hung(self, chromium: Chromium, seconds: float) -> None:
        if not await chromium.answers(seconds):
            async with self._changing:
                await chromium.close()

    async def _running(self) -> Chromium:
        async with self._changing:
            if self.is_closed:
                raise RuntimeError("the browser has been closed")
            old = self._chromium
            if old and old.is_running and (old.lent < CONTEXTS_PER_RUN or old.users):
                return old
            if old:
                await old.close()
            self._chromium = Chromium(self.program)
            await self._chromium.open()
            return self._chromium

    async def _serve(self, started: Future[asyncio.AbstractEventLoop]) -> None:
        started.set_result(asyncio.get_running_loop())
        await self._ending.wait()
        async with self._changing:
            if self._chromium:
                await self._chromium.close()
