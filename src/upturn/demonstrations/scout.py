from collections import Counter
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveFloat, PositiveInt

from upturn.demonstrations import Demonstrations
from upturn.records import Group

if TYPE_CHECKING:
    from upturn.rollout.demonstrations import Classroom


class Scout(Demonstrations):
    """A tiny network learns the task by trial, with no teacher and no language model, and then demonstrates (SCOUT).

    It suits an environment whose first tool takes one of a few words.
    """

    has_own_player: ClassVar[bool] = True

    moves: list[str] = Field(["up", "down", "left", "right"], min_length=2)
    episodes: PositiveInt = 2000
    learning_rate: PositiveFloat = 0.01

    def __call__(self, classroom: "Classroom", count: int) -> tuple[list[Group], Counter[str]]:
        from upturn.training.scouting import trained_scout

        return classroom.demonstrate(count, trained_scout(self, classroom))
