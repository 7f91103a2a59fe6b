"""A table is one game in play. It knows nothing of tasks, tools or models."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from random import Random
from typing import Self

from upturn.images import Image

NEARLY = 0.9  # The most progress that a game which is not won can show.


@dataclass(frozen=True)
class View:
    """What has come of a move, or of the deal."""

    text: str  # For the agent.
    reward: float = 0.0
    over: bool = False
    won: bool = False
    progress: float = 0.0  # 0 at the start, 1 at a win.
    signals: Mapping[str, float] = field(default_factory=dict)  # Of the game so far.
    illegal: bool = False  # The game took the move, and counted it against the player.
    for_opponent: str = ""  # If there is any, the next move is a model's reply to it.
    has_seat: bool = False  # Of the deal: the opponent's moves can be handed over.


class Table(ABC):
    """The same moves give the same views: all chance comes from the deal's seed."""

    limit: int  # Of the agent's moves, those that are refused included.

    @abstractmethod
    def begin(self) -> View:
        """Called once, before any move."""

    @abstractmethod
    def play(self, move: str) -> View:
        """It raises `BadCall`, and stays as it was, if the text is no move."""

    def hand_over(self) -> None:
        """After `begin`: from now on the opponent's moves are played like the agent's, and under the same rules."""
        raise NotImplementedError

    def advice(self, rng: Random) -> str | None:
        """The teacher's next move, if it has one."""
        return None

    def pictures(self) -> tuple[Image, ...]:
        """Of the position, if the agent is shown it so."""
        return ()

    def copy(self) -> Self:
        return deepcopy(self)

    def close(self) -> None:  # noqa: B027  Most tables hold nothing.
        """Free what it holds."""
