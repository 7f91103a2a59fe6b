"""Agents: the control flow of one episode."""

from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from upturn.parts import Part
from upturn.records import AGENT, Stop

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class Agent(Part):
    """Given the same turns and answers it must do the same again, since that is how an episode is forked."""

    package: ClassVar[str] = __name__
    turn_signals: ClassVar[frozenset[str]] = frozenset()  # Those that it adds.

    @abstractmethod
    async def __call__(self, play: "Play") -> Stop:
        """Take turns until the episode is over, and say why it is."""

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT})
