"""Helper processes that serve one request at a time, and may die of it."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import Popen
from typing import Any

Process = Popen[Any]


class Pool:
    """Safe to use from many threads, each of which gets a process. It can be used again after `close`."""

    def __init__(self, start: Callable[[], Process]) -> None:
        self._start = start
        self._idle: list[Process] = []
        weakref.finalize(self, end_all, self._idle)

    @contextmanager
    def borrowed(self) -> Iterator[Process]:
        """An exception ends the process, which may be half way through a reply."""
        process = self._take()
        try:
            yield process
        except BaseException:
            end_all([process])
            raise
        self._idle.append(process)

    def close(self) -> None:
        end_all(self._idle)

    def _take(self) -> Process:
        with suppress(IndexError):
            while (process := self._idle.pop()).poll() is not None:
                end_all([process])
            return process
        return self._start()


def end_all(processes: list[Process]) -> None:
    while processes:
        with suppress(BrokenPipeError), processes.pop() as process:
            process.kill()
