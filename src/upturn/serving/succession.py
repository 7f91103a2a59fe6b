"""The newest of something, while those who took an older one finish with it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition
from typing import Generic, Protocol, TypeVar


class Closable(Protocol):
    def close(self) -> None: ...


T = TypeVar("T", bound=Closable)


class Succession(Generic[T]):
    def __init__(self, first: T) -> None:
        self.newest = first
        self._users: Counter[int] = Counter()
        self._changed = Condition()

    @contextmanager
    def using(self) -> Iterator[T]:
        with self._changed:
            self._users[id(held := self.newest)] += 1
        try:
            yield held
        finally:
            with self._changed:
                self._users -= Counter({id(held): 1})
                is_over = held is not self.newest and not self._users[id(held)]
                self._changed.notify_all()
            if is_over:
                held.close()

    def put(self, newer: T) -> None:
        """The older one is closed when its last user is done."""
        with self.using(), self._changed:
            self.newest = newer

    def wait_until_unused(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._users)
