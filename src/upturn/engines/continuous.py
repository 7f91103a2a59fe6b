"""The local sampler with a thread of its own: a request joins the batch as soon as it comes."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from queue import SimpleQueue
from random import Random
from threading import Lock, Thread
from typing import Any, TypeVar

from upturn.engines.local import LocalSampler, Pending
from upturn.engines.policy import Edition, Policy
from upturn.engines.sampler import Request, Sample
from upturn.errors import Outage

T = TypeVar("T")
CLOSED = "the policy is no longer served"
CACHED_TOKENS = 16_384  # Beyond them, and beyond twice what the batch needs, the cache starts afresh.


class _Result(Future[Sample]):
    """Its caller may cancel it at any moment."""

    def set_result(self, result: Sample) -> None:
        with suppress(InvalidStateError):
            super().set_result(result)

    def set_exception(self, exception: Any) -> None:
        with suppress(InvalidStateError):
            super().set_exception(exception)


class ContinuousSampler(LocalSampler):
    """Timing decides the batches, so a result can differ in its rounding. A request's `watch` runs in the thread."""

    is_in_lockstep = False

    def __init__(self, policy: Policy, most: int) -> None:
        super().__init__(policy)
        self.most = most  # In one batch.
        self._arrivals: SimpleQueue[Pending | Edition | None] = SimpleQueue()
        self._next: Edition | None = None
        self._lock, self._is_serving, self._closed = Lock(), False, CLOSED

    @contextmanager
    def serving(self) -> Iterator[None]:
        self._is_serving, self._closed = True, CLOSED
        (thread := Thread(target=self._work, daemon=True)).start()
        try:
            yield
        finally:
            with self._lock:
                if self._is_serving:  # Else the thread has failed, and the next one would read this.
                    self._arrivals.put(None)
                self._is_serving = False
            thread.join()

    async def sample(self, request: Request) -> Sample:
        with self._lock:
            if not self._is_serving:
                raise Outage(self._closed)
            self._arrivals.put(Pending(request, result := _Result(), Random(request.seed)))
        return await asyncio.wrap_future(result)

    def switch(self, edition: Edition) -> None:
        """Later requests get these weights, once the earlier ones have ended. So no reply is of two versions."""
        self._arrivals.put(edition)

    async def gather(self, jobs: Sequence[Awaitable[T]]) -> list[T]:
        return await asyncio.gather(*jobs)

    def _work(self) -> None:
        with super().serving():  # PyTorch's modes hold for one thread, so they begin and end in this one.
            try:
                self._serve()
            except Exception as error:  # Or every request would wait for good.
                with self._lock:
                    self._is_serving, self._closed = False, f"the sampler has failed: {error!r}"
                    queued = [self._arrivals.get() for _ in range(self._arrivals.qsize())]
                for reply in (own for own in [*self._waiting, *queued] if isinstance(own, Pending)):
                    reply.future.set_exception(error)

    def _serve(self) -> None:
        while True:
            self._waiting = [reply for reply in self._waiting if not reply.future.done()]
            if self._next and not self._waiting:
                self.rest()
                self.policy.take(self._next)
                self._decoders, self._next = {}, None
            while not self._next and (not self._waiting or self._can_take_more()):
                if (arrival := self._arrivals.get()) is None:
                    for reply in self._waiting:
                        reply.future.set_exception(Outage(CLOSED))
                    return
                if isinstance(arrival, Edition):
                    self._next = arrival
                else:
                    self._waiting.append(arrival)
            needed = sum(len(reply.request.prompt) + len(reply.ids) for reply in self._waiting)
            if sum(decoder.size for decoder in self._decoders.values()) > max(CACHED_TOKENS, 2 * needed):
                self._decoders = {}
            self._sample()

    def _can_take_more(self) -> bool:
        return (
            not (self._next or self._arrivals.empty())
            and sum(not reply.future.done() for reply in self._waiting) < self.most
        )

    def _should_pause(self, unfinished: int, count: int) -> bool:
        return self._can_take_more() or any(reply.future.cancelled() for reply in self._waiting)
