"""Where the cold start's episodes come from, if not simply from the teacher."""

from abc import abstractmethod
from collections import Counter
from typing import TYPE_CHECKING, ClassVar

from upturn.parts import Part
from upturn.records import Group

if TYPE_CHECKING:
    from upturn.rollout.demonstrations import Classroom


class Demonstrations(Part):
    package: ClassVar[str] = __name__
    has_own_player: ClassVar[bool] = False  # So the environment needs no teacher.

    @abstractmethod
    def __call__(self, classroom: "Classroom", count: int) -> tuple[list[Group], Counter[str]]:
        """At most so many, and why others were dropped."""
