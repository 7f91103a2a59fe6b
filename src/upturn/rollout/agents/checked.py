from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

from upturn.records import Stop
from upturn.rollout.agents._attempts import judged_attempt
from upturn.rollout.agents._checking import Checking

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class Checked(Checking):
    """The agent answers, a checker says RIGHT or WRONG, and only after WRONG does the agent answer again (PAG).

    Neither sees the truth. The checker's last turn has the signal `true_check` if its word matched it.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"attempt", "settled", "right", "check", "true_check"})

    attempts: int = Field(2, ge=2, le=16)
    again: str = "That is wrong. Answer again."

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for left in reversed(range(self.attempts)):
            if (before := await judged_attempt(play, chat)) is None:
                return Stop.TURN_LIMIT
            if not left:
                break
            right = play.turns[-1].signals["right"]
            word = await self._word_on(play, chat, before)
            play.mark({"check": 1.0, "settled": 1.0, "true_check": float(word == ("RIGHT" if right else "WRONG"))})
            if word != "WRONG":
                break
            play.log = before
            chat.tell(self.again)
        return Stop.DONE
