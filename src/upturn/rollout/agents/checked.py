import re
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, NonNegativeInt

from upturn.hashing import fraction_of
from upturn.records import AGENT, Stop
from upturn.rollout.agents import Agent
from upturn.rollout.agents._attempts import judged_attempt
from upturn.rollout.agents._words import shown_in, transcript
from upturn.rollout.stand import Log

if TYPE_CHECKING:
    from upturn.rollout.play import Play

CHECKER = "checker"
WORDS = re.compile(r"\b(RIGHT|WRONG)\b")


class Checked(Agent):
    """The agent answers, a checker says RIGHT or WRONG, and only after WRONG does the agent answer again (PAG).

    Neither sees the truth. The checker's last turn has the signal `true_check` if its word matched it.
    """

    turn_signals: ClassVar[frozenset[str]] = frozenset({"attempt", "settled", "right", "check", "true_check"})

    attempts: int = Field(2, ge=2, le=16)
    tests: NonNegativeInt = 0  # Replies with which the checker may call the tools first. Its calls are taken back.
    instruction: str = "You check an answer. End with RIGHT or WRONG."
    again: str = "That is wrong. Answer again."
    doubt: float = Field(0.3, ge=0, le=1)  # The share of demonstrated checks that say WRONG, so that RL meets both.

    async def __call__(self, play: "Play") -> Stop:
        chat = play.chat()
        for left in reversed(range(self.attempts)):
            if (before := await judged_attempt(play, chat)) is None:
                return Stop.TURN_LIMIT
            if not left:
                break
            final, right = play.log, play.turns[-1].signals["right"]
            play.withdraw(chat, before)
            try:
                word = await self._check(play, before)
            finally:  # The answer stands, also if the checker runs out of tokens.
                play.log = final
            play.mark({"check": 1.0, "settled": 1.0, "true_check": float(word == ("RIGHT" if right else "WRONG"))})
            if word != "WRONG":
                break
            play.log = before
            chat.tell(self.again)
        return Stop.DONE

    async def _check(self, play: "Play", state: Log) -> str | None:
        chat = play.chat(CHECKER, instruction=self.instruction, tools=None if self.tests else [])
        turns = [turn for turn in play.turns if turn.role == AGENT]
        play.show(chat, transcript(turns), shown_in(*turns))
        word = "WRONG" if fraction_of(play.seed, len(play.turns)) < self.doubt else "RIGHT"
        for number in range(self.tests + 1):
            # A demonstration repeats the agent's last look.
            text, calls = await play.say(chat, state[-1][0] if state and self.tests and not number else word)
            if not calls or number == self.tests:
                break
            before = play.log
            if await play.act(chat, calls):
                play.withdraw(chat, before, "You cannot end the task.")
        words: list[str] = WORDS.findall(text)
        play.mark({} if words else {"malformed": 1.0})
        return words[-1] if words else None

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, CHECKER})
