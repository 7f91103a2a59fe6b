"""What an episode leaves behind so that it can be forked.

A fork runs the agent again from the top. Until the turn at which it parts, the recorded turns and answers stand in for
the sampler and the environment. So any agent can be forked, whatever it keeps in its own variables.
"""

from dataclasses import dataclass, field
from typing import Any

from upturn.envs import Budget, Instance
from upturn.envs.instance import Partner
from upturn.records import Message, Turn
from upturn.tools import Tool


@dataclass(frozen=True)
class Setting:
    """What the environment says as it opens."""

    brief: list[Message]
    tools: list[Tool]
    budget: Budget
    partner: Partner | None


@dataclass
class Trail:
    setting: Setting | None = None
    turns: list[Turn] = field(default_factory=list)
    answers: list[Any] = field(default_factory=list)  # To all that the agent asked of the environment, in order.
    nudges: dict[int, str] = field(default_factory=dict)  # Told before the turn of that number.
    snapshots: dict[int, Instance] = field(default_factory=dict)  # Taken before the turn of that number.


@dataclass(frozen=True)
class Fork:
    trail: Trail
    turn: int  # The first that is sampled anew.
    nudge: str = ""
