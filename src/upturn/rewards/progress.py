from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

from upturn.errors import InputError
from upturn.parts import Nested
from upturn.records import Episode, Group, Task
from upturn.rewards import Reward, Value, total


class Progress(Reward):
    """Another reward says where things stand after each turn, and the turn earns the change (MAPO). They start at 0."""

    of: Annotated[Reward, Nested(Reward)]  # Its weight has no effect.

    def __call__(self, task: Task, episode: Episode) -> Value:
        return _changes(self.of(task, episode))

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        return {name: _changes(levels) for name, levels in self.of.of_groups(groups).items()}


def _changes(levels: Value) -> Value:
    if total(levels) is None:
        return None
    if not isinstance(levels, Sequence):
        if levels == 0:  # As from a closed gate.
            return 0.0
        raise InputError("the reward `progress` needs one that scores each turn, such as turn_judge or turn_signal")
    return [now - before for before, now in pairwise([0.0, *levels])]
