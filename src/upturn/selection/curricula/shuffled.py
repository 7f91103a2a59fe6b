from collections.abc import Sequence
from random import Random

from upturn.hashing import seed_of
from upturn.records import Task
from upturn.selection.curricula import Curriculum


class Shuffled(Curriculum):
    """Go through the tasks in a new random order each epoch. Those that do not fill a step wait for another epoch."""

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        count = min(count, len(tasks))
        epoch, place = divmod(step, len(tasks) // count)
        order = sorted(tasks, key=lambda task: task.id)
        Random(seed_of(seed, "epoch", epoch, draw)).shuffle(order)
        return order[place * count : (place + 1) * count]
