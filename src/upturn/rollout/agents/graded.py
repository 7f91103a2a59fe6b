from typing import TYPE_CHECKING, ClassVar

from upturn.records import Stop
from upturn.rollout.agents._attempts import until_final
from upturn.rollout.agents._checking import Checking

if TYPE_CHECKING:
    from upturn.rollout.play import Play


class Graded(Checking):
    """The agent answers once, and a checker that may call the tools says RIGHT or WRONG (CoSineVerifier).

    Its last turn has the signal `approved`, which can be the reward where tasks have no reference.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"approved"})

    async def __call__(self, play: "Play") -> Stop:
        if (before := await until_final(play, chat := play.chat(), play.limits.max_turns)) is None:
            return Stop.TURN_LIMIT
        word = await self._word_on(play, chat, before)
        play.mark({"approved": float(word == "RIGHT")})
        return Stop.DONE
