"""Which replica a request goes to."""

from itertools import count
from threading import Lock

REMEMBERED = 2**14


class Affinity:
    """Groups take the replicas in turn, and each stays with the one that has its prefixes in the cache."""

    def __init__(self, replicas: int) -> None:
        self.replicas, self._turns, self._lock = replicas, count(), Lock()
        self._places: dict[str, int] = {}  # The least recently used comes first.

    def __call__(self, group: str) -> int:
        with self._lock:
            place = self._places.pop(group) if group in self._places else next(self._turns) % self.replicas
            if group:
                self._places[group] = place
            if len(self._places) > REMEMBERED:
                del self._places[next(iter(self._places))]
            return place
