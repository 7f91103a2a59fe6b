"""Explorers: which episodes a task gets."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from upturn.parts import Part
from upturn.records import Episode, Task


@dataclass(frozen=True)
class Exploration:
    task: Task
    size: int  # How many episodes the group should have.
    # Plays one episode for each sample number, side by side. A number fixes its episode's seeds.
    play: Callable[[Sequence[int]], Awaitable[list[Episode]]]


class Explorer(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    async def __call__(self, exploration: Exploration) -> list[Episode]: ...
