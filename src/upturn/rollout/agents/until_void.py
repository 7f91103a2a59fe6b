from typing import TYPE_CHECKING

from upturn.records import Stop
from upturn.rollout.agents import Agent

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class UntilVoid(Agent):
    """The tool loop, in which a turn with neither a complete call nor an answer is the last (SimpleTIR)."""

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for _ in range(play.limits.max_turns):
            if await play.step(chat):
                return Stop.DONE
            if play.turns[-1].signals["malformed"]:
                break
        return Stop.TURN_LIMIT
