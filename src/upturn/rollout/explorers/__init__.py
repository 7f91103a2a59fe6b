"""Explorers: which episodes a task gets."""

from abc import abstractmethod
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from upturn.parts import Part
from upturn.records import Episode, Task


class Playing(Protocol):
    def __call__(self, samples: Sequence[int], hint: str = "") -> Awaitable[list[Episode]]:
        """Play one episode for each sample number, side by side. A number fixes its episode's seeds.

        The `hint` is added to the system prompt.
        """


@dataclass(frozen=True)
class Exploration:
    task: Task
    size: int  # How many episodes the group should have.
    play: Playing
    seed: int  # Of this task at this step.


class Explorer(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    async def __call__(self, exploration: Exploration) -> list[Episode]: ...
