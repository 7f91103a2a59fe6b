"""Hints: what a teacher is shown and the policy is not. They go into the teacher's prompts alone."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveInt

from upturn.images import Image
from upturn.parts import Part
from upturn.records import Episode, Turn
from upturn.scores import ScoredGroup
from upturn.tools import clipped

if TYPE_CHECKING:
    from upturn.training.context import Context


@dataclass(frozen=True)
class Case:
    group: ScoredGroup
    episode: Episode  # With its given turns.
    turn: Turn

    @property
    def correction(self) -> Turn | None:
        """The given turn that took this one's place."""
        following = (turn for turn in self.episode.turns if turn.parent == self.turn.id)
        return next((turn for turn in following if turn.given and turn.prompt_ids == self.turn.prompt_ids), None)


class Hint(Part):
    package: ClassVar[str] = __name__

    characters: PositiveInt = 1000

    @abstractmethod
    def __call__(self, case: Case, context: "Context") -> str:
        """Empty if it has nothing to say."""

    def images(self, case: Case) -> tuple[Image, ...]:
        """Those that follow its text."""
        return ()

    def shown(self, case: Case, context: "Context") -> str:
        return clipped(self(case, context), self.characters)
