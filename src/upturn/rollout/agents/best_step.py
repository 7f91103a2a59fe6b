import re
from typing import TYPE_CHECKING

from pydantic import Field

from upturn.records import AGENT, Stop
from upturn.rollout.agents import Agent
from upturn.rollout.words import said_in

if TYPE_CHECKING:
    from upturn.rollout.chat import Chat, Exchange
    from upturn.rollout.play import Play

RATER = "rater"
RATING = re.compile(r"\b\d\b")


class BestStep(Agent):
    """Draw several replies at each turn, and act on the one that the role `rater` rates highest.

    The rater sees what the agent has seen. A reply that it gives no digit comes last, and of equals the first is taken.
    """

    candidates: int = Field(3, ge=2, le=64)
    request: str = "How much nearer to the goal does this next reply lead? Answer with one digit, from 0 to 9."

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for _ in range(play.limits.max_turns):
            drawn: dict[str, Exchange] = {}
            for _ in range(self.candidates):
                await play.say(chat, None)
                drawn.setdefault(said_in(play.turns[-1]), chat.exchanges.pop())
            ratings = {said: await self._rating(play, chat, said) if len(drawn) > 1 else 0 for said in drawn}
            ids, prompt = drawn[max(ratings, key=ratings.__getitem__)].ids, chat.prompt
            await play.put(chat, ids, given=True)
            if ids[-1] not in chat.renderer.stop_ids:
                play.mark({"malformed": 1.0})
                return Stop.TOKEN_LIMIT
            if await play.act(chat, chat.renderer.read(ids, prompt)[1]):
                return Stop.DONE
        return Stop.TURN_LIMIT

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, RATER})

    async def _rating(self, play: "Play", chat: "Chat", said: str) -> int:
        asked = chat.told(f"{self.request}\n{said}")
        asked.role = RATER
        found = RATING.search((await play.say(asked, "5"))[0])
        return int(found[0]) if found else -1
