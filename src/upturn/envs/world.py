"""An environment as it is played: with its assets at hand and its wrappers on."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING, ClassVar

from upturn.envs.instance import Instance, Teacher
from upturn.parts import Part
from upturn.records import Task

if TYPE_CHECKING:
    from upturn.envs import Environment


@dataclass(frozen=True)
class World:
    environment: "Environment"
    start: Callable[[Task], Instance]
    teacher: Callable[[Task, Random], Teacher]


class Wrapper(Part):
    """Changes how the tasks of any environment are played. It never changes which tasks there are."""

    package: ClassVar[str] = "upturn.wrappers"
    signals: ClassVar[frozenset[str]] = frozenset()  # Those that it adds to the verdict,
    turn_signals: ClassVar[frozenset[str]] = frozenset()  # and to observations.
    queues_calls: ClassVar[bool] = False  # It keeps to the environment's `calls_at_once` by itself.

    @abstractmethod
    def start(self, inner: World, task: Task) -> Instance: ...

    def teacher(self, inner: World, task: Task, rng: Random) -> Teacher:
        return inner.teacher(task, rng)

    def check(self) -> None:
        """Raise an `InputError` if this machine lacks something that it needs."""
