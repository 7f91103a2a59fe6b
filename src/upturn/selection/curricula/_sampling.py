"""Drawing tasks by weight."""

from collections.abc import Callable, Sequence
from math import log

from upturn.hashing import fraction_of
from upturn.records import Task


def drawn(tasks: Sequence[Task], count: int, weight: Callable[[Task], float], *seed: object) -> list[Task]:
    """Without replacement (Efraimidis and Spirakis). Tasks of weight 0 are drawn only when no other is left."""

    def key(task: Task) -> tuple[bool, float]:
        own = weight(task)
        return own <= 0, -log(1 - fraction_of(*seed, task.id)) / (own if own > 0 else 1)

    return sorted(tasks, key=key)[:count]
