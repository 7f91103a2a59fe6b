"""Libraries: text that is gathered in training and put into prompts. A checkpoint holds it beside the weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from upturn.credit import Advantages
from upturn.images import images_of
from upturn.parts import Part
from upturn.records import AGENT, Task, Turn, text_of

if TYPE_CHECKING:
    from upturn.training.context import Context


@dataclass(frozen=True)
class Moment:
    """Where an episode stands."""

    task: Task
    turns: Sequence[Turn]
    episode: str  # Its id.
    in_training: bool
    role: str = AGENT  # Whose turn it is.

    @property
    def seen(self) -> str:
        """The newest result, with its images by name, or before there is one, the question."""
        shown = next((turn.observation for turn in reversed(self.turns) if turn.observation), ())
        parts = (part for message in shown for part in (text_of(message), *images_of(message)))
        return "\n".join(parts) or self.task.question


class Library(Part):
    """Whatever it holds, it returns from `state`. Advice must depend on that and on the moment alone."""

    package: ClassVar[str] = __name__
    gives: ClassVar[frozenset[str]] = frozenset({"library"})
    needs_fresh_episodes: ClassVar[bool] = False  # `learn` assumes that they were played with its present state.

    @property
    def shown_in(self) -> frozenset[str]:
        """Of `training` and `evaluation`, where the policy sees it."""
        return frozenset({"training", "evaluation"})

    def prepare(self, context: "Context") -> None:
        """Fill it, if it does not start empty. It is called in training only, before `restore`."""

    def standing(self, moment: Moment) -> str:
        """For the system prompt. It must not look at the turns."""
        return ""

    def timely(self, moment: Moment) -> str:
        """For the end of the prompt, during this turn alone."""
        return ""

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        """From a finished step, whose tasks are all of the training split. Returns the figures to log."""
        return {}


def closest(text: str, others: Sequence[str], count: int) -> list[int]:
    """The places of those with most words in common with it. Of equals, the later comes first."""
    words = _words(text)
    shares = [len(words & own) / len(words | own | {""}) for own in map(_words, others)]
    return sorted(range(len(others)), key=lambda place: (-shares[place], -place))[:count]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
