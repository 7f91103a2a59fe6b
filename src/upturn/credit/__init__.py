"""Credit: pure arithmetic from scores to advantages, before anything is flattened into tokens."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

from upturn.parts import Part
from upturn.rewards import ScoredGroup


@dataclass(frozen=True)
class Advantages:
    group: ScoredGroup
    by_episode: Mapping[str, tuple[float, ...]]  # One value a turn. An episode that is not here is not trained on.

    @classmethod
    def none(cls, group: ScoredGroup) -> "Advantages":
        return cls(group, {})

    @classmethod
    def per_episode(cls, group: ScoredGroup, values: Iterable[float]) -> "Advantages":
        pairs = zip(group.episodes, values, strict=True)
        return cls(group, {episode.id: (float(value),) * len(episode.turns) for episode, value in pairs})

    @property
    def informative(self) -> bool:
        return any(any(values) for values in self.by_episode.values())


class Credit(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    def __call__(self, group: ScoredGroup) -> Advantages: ...
