"""For agents in which a checker judges an answer."""

import re
from typing import TYPE_CHECKING

from pydantic import Field, NonNegativeInt

from upturn.hashing import fraction_of
from upturn.records import AGENT
from upturn.rollout.agents import Agent
from upturn.rollout.stand import Log
from upturn.rollout.words import shown_in, transcript

if TYPE_CHECKING:
    from upturn.rollout.chat import Chat
    from upturn.rollout.play import Play

CHECKER = "checker"
WORDS = re.compile(r"\b(RIGHT|WRONG)\b")


class Checking(Agent):
    tests: NonNegativeInt = 0  # Replies with which the checker may call the tools first. Its calls are taken back.
    instruction: str = "You check an answer. End with RIGHT or WRONG."
    doubt: float = Field(0.3, ge=0, le=1)  # The share of demonstrated checks that say WRONG, so that RL meets both.

    async def _word_on(self, play: "Play", chat: "Chat", before: Log) -> str | None:
        """On the answer that `chat` has just given, with the environment as it was `before` that."""
        final = play.log
        play.withdraw(chat, before)
        try:
            return await self._check(play, before)
        finally:  # The answer stands, also if the checker runs out of tokens.
            play.log = final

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
