"""Siblings often write the same program, and at the same moment. It should run once."""

import threading
from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Unlike `lru_cache`, it makes a second thread wait for the first one's result."""

    def __init__(self, size: int = 4096) -> None:
        self._lock = threading.Lock()
        self._cell: Callable[[str], tuple[threading.Lock, list[T]]] = lru_cache(size)(lambda _: (threading.Lock(), []))

    def get(self, key: str, work: Callable[[], T]) -> T:
        with self._lock:
            lock, result = self._cell(key)
        with lock:
            if not result:
                result.append(work())
            return result[0]
