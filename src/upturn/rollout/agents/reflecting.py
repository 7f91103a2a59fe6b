from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from upturn.images import images_of
from upturn.records import Stop
from upturn.rollout.agents import Agent
from upturn.rollout.agents._attempts import judged_attempt

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class Reflecting(Agent):
    """Several attempts in one context, with a written reflection between them. The last one counts (MR-Search).

    Each starts from a fresh environment, and the policy is never told whether one was right.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"attempt", "settled", "right"})

    attempts: int = Field(3, ge=2, le=16)
    request: str = "Reflect: what could be wrong with that?"
    again: str = "Now start again."

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        first = [image for message in chat.brief for image in images_of(message)]
        for _ in range(self.attempts - 1):
            await judged_attempt(play, chat)
            play.withdraw(chat, (), self.request)
            await play.say(chat, "I should check each step.")
            play.show(chat, self.again, first)
        return Stop.TURN_LIMIT if await judged_attempt(play, chat) is None else Stop.DONE
