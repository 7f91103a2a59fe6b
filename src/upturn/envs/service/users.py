"""Who the agent talks with. Neither kind of user sees the database, so neither can tell whether the work is right."""

import re
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import Self

from upturn.envs.service.goals import Fact, Goal, mentions, place_in
from upturn.models import ChatModel
from upturn.simulated_user import SimulatedUser
from upturn.threads import run_detached

GREETING = "Hello. How can I help you?"
NOTES = "I am the customer, and these notes were written to me:\n"  # A scenario says "You want to ...".
STOP = "###STOP###"
CONDUCT = (
    "\n\nMake up nothing that is not written here. Once all that you want is done or cannot be done, and you have "
    f"been told so, reply with {STOP}."
)
MAX_REPLY_CHARS = 2000

_ASKING = re.compile(r"\?|\b(tell me|give me|let me know|need your|need to know|provide|confirm|specify)\b", re.I)
_CLOSING = re.compile(r"\b(anything else|something else|(other|more|further) (questions|help|assistance))\b", re.I)
_OFFERING = re.compile(r"\b(how (can|may) i|what can i)\b", re.I)
_CONFIRMING = re.compile(
    r"\b(confirm(?! your)|proceed|go ahead|shall i|should i|correct|right|ok|okay|sure|yes|like me to|want me to)\b",
    re.I,
)
_PROMISING = re.compile(r"\b(let me(?! know)|i will|i['\u2019]ll|one moment|a moment)\b", re.I)


@dataclass(frozen=True)
class Reply:
    text: str
    leaves: bool = False
    topics: frozenset[str] = frozenset()  # Of the facts that it tells for the first time.


class ScriptedUser:
    """Tells one fact a turn, agrees to what is proposed, and leaves when the agent neither asks nor promises."""

    def __init__(self, question: str, goal: Goal) -> None:
        self.question, self.facts, self.has_scenario = question, goal.facts, bool(goal.scenario)
        self.told = frozenset[str]()
        known = [f"Say only if you are asked ({fact.topic}): {fact.answer}" for fact in self.facts]
        self.part = goal.scenario or "\n".join([question, *known])  # For a model that plays it.

    async def opening(self) -> str:
        return NOTES + self.question if self.has_scenario else self.question

    async def reply(self, text: str) -> Reply:
        asked = _questions(text)
        if fact := _asked_for(asked, self._untold):
            return self._telling(fact.answer, [fact])
        if _CONFIRMING.search(asked):
            return Reply("Yes.")
        if fact := _asked_for(asked, self.facts):
            return Reply(fact.answer)
        if asked:
            return Reply(await self.opening() if _OFFERING.search(asked) else "I don't know.")
        if _PROMISING.search(text) and not _CLOSING.search(text):
            return Reply("Okay.")
        return Reply("Thanks, bye.", leaves=True)

    def saying(self, said: str, heard: str) -> Reply:
        """With words that a model has put into its mouth."""
        words = said.replace(STOP, "").strip()[:MAX_REPLY_CHARS].encode("utf-8", "replace").decode()
        asked = _asked_for(_questions(heard), self._untold)
        facts = [fact for fact in self._untold if (mentions(words, fact.value) if fact.value else fact is asked)]
        return self._telling(words or "(silence)", facts, leaves=STOP in said)

    def fork(self) -> Self:
        return copy(self)

    @property
    def _untold(self) -> list[Fact]:
        return [fact for fact in self.facts if fact.topic not in self.told]

    def _telling(self, text: str, facts: Sequence[Fact], *, leaves: bool = False) -> Reply:
        topics = frozenset(fact.topic for fact in facts)
        self.told |= topics
        return Reply(text, leaves, topics)


class ModelUser(ScriptedUser):
    """A model that is given the same request and facts. Replies are cached, so a replay hears the same ones."""

    def __init__(self, question: str, goal: Goal, model: ChatModel) -> None:
        super().__init__(question, goal)
        self.person = SimulatedUser(model, self.part + CONDUCT)

    async def opening(self) -> str:
        if self.has_scenario:
            return (await self.reply(GREETING)).text
        self.person.remember(GREETING, self.question)
        return self.question

    async def reply(self, text: str) -> Reply:
        return self.saying(await run_detached(lambda: self.person.reply(text)), text)

    def fork(self) -> Self:
        other = copy(self)
        other.person = self.person.fork()
        return other


def _questions(text: str) -> str:
    sentences = re.split(r"(?<=[.!?])\s+", text)
    return " ".join(sentence for sentence in sentences if _ASKING.search(sentence) and not _CLOSING.search(sentence))


def _asked_for(question: str, facts: Sequence[Fact]) -> Fact | None:
    """The first that the question names. Of two cues that start together, the longer one counts."""
    found = [
        (place, -len(cue), number)
        for number, fact in enumerate(facts)
        for cue in fact.cues
        if (place := place_in(question, cue)) is not None
    ]
    return facts[min(found)[2]] if found else None
