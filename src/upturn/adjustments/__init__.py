"""Adjustments: changes to any estimator's advantages, made when the step's groups have been selected."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from upturn.credit import Advantages
from upturn.parts import Part


class Adjustment(Part):
    package: ClassVar[str] = __name__

    @abstractmethod
    def __call__(self, groups: Sequence[Advantages]) -> list[Advantages]: ...
