"""Locks that the kernel lets go of when their process dies."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from upturn.errors import UpturnError


class Busy(UpturnError):
    """Another process holds the lock."""


@contextmanager
def locked(path: Path, busy: str | None, *, shared: bool = False) -> Iterator[None]:
    """`busy` is the error if somebody else holds the lock. With None, wait for them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        try:
            fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if busy is None else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy(busy) from None
        yield
