"""Limits on the episodes that start, run and are graded at once. The three overlap, with a bounded queue between."""

from asyncio import Semaphore
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext

from upturn.settings import EpisodeSettings

Limit = AbstractAsyncContextManager[None]


def _limit(count: int | None) -> Limit:
    return Semaphore(count) if count else nullcontext()


class Lanes:
    def __init__(self, limits: EpisodeSettings, calls: int | None, *, in_waves: bool) -> None:
        """A lockstep sampler waits for every episode of its wave, so `in_waves` none is kept from running."""
        self.calls, self.starting, self.grading = _limit(calls), _limit(limits.max_starting), _limit(limits.max_grading)
        self._admitted = _limit(None if in_waves else limits.concurrency + limits.warm)
        self._running = _limit(None if in_waves else limits.concurrency)
        ended = 2 * limits.max_grading if limits.max_grading else limits.concurrency  # Being graded, or waiting for it.
        self._ended = _limit(None if in_waves else ended)

    @asynccontextmanager
    async def passage(self) -> AsyncIterator["Passage"]:
        """An episode's environment may be open inside it."""
        async with AsyncExitStack() as ended, AsyncExitStack() as playing:
            await playing.enter_async_context(self._admitted)
            yield Passage(self, playing, ended)


class Passage:
    def __init__(self, lanes: Lanes, playing: AsyncExitStack, ended: AsyncExitStack) -> None:
        self._lanes, self._playing, self._ended = lanes, playing, ended

    async def to_running(self) -> None:
        await self._playing.enter_async_context(self._lanes._running)

    async def to_grading(self) -> None:
        """It keeps its place until the queue has room, so slow grading holds back new episodes."""
        await self._ended.enter_async_context(self._lanes._ended)
        await self._playing.aclose()
