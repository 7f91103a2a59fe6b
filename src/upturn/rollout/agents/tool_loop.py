from typing import TYPE_CHECKING, ClassVar

from upturn.records import Stop
from upturn.rollout.agents import Agent

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class ToolLoop(Agent):
    """Reply, see what the tools say, and reply again, with the whole history in view."""

    gives: ClassVar[frozenset[str]] = frozenset({"tool_loop"})  # For explorers that take its turns themselves.

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for _ in range(play.limits.max_turns):
            if await play.step(chat):
                return Stop.DONE
        return Stop.TURN_LIMIT
