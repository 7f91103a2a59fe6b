"""A task's reference: what the user knows, and what must have been changed and said by the end."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pydantic import BaseModel, ConfigDict

from upturn.envs.service.overlay import Change
from upturn.hashing import digest
from upturn.tools import ToolCall

_WORD = re.compile(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:\.\d+)?|[^\W\d_]+|(?<![\w-])-(?=[$€£]?\d)")


class Fact(BaseModel):
    """Something that the user says when asked for it."""

    model_config = ConfigDict(frozen=True)

    topic: str
    question: str  # As the teacher puts it.
    cues: tuple[str, ...]  # A question with one of these words or phrases asks for it.
    answer: str
    value: str = ""  # The part of the answer that a model would repeat letter for letter, if there is one.
    needed: bool = True  # Otherwise it is in the opening already, or has no bearing.


class Goal(BaseModel):
    changes: list[Change] = []
    statements: list[str] = []  # Each must be in something that the agent says.
    rivals: list[str] = []  # Wrong answers, none of which may be. Otherwise a list of all answers would pass.
    assertions: list[str] = []  # About the conversation, for a judge.
    facts: list[Fact] = []
    scenario: str = ""  # For a model that plays the user and opens in its own words. Else it gets the question.
    actions: list[tuple[str, dict[str, Any]]] = []  # One way to get there, for the teacher and for partial credit.
    key_words: list[str] = []  # Of the question.

    def calls(self) -> list[ToolCall]:
        return [ToolCall(name, arguments) for name, arguments in self.actions]

    def reference(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def likeness(self, changes: list[Change], said: list[str]) -> float:
        """The Jaccard similarity of what was done and what was wanted. The right row counts, and so does the value."""
        wanted = _pieces(self.changes) | set(self.statements)
        done = _pieces(changes) | {text for text in (*self.statements, *self.rivals) if _is_in(said, text)}
        return len(wanted & done) / max(len(wanted | done), 1)

    def is_stated(self, said: list[str]) -> bool:
        return all(_is_in(said, text) for text in self.statements) and not any(_is_in(said, t) for t in self.rivals)


@lru_cache(maxsize=4096)
def plain(text: str) -> str:
    """Words and numbers alone, in one spelling: "$1,180.10!" is "1180.1". Leading zeros stay, for codes.

    A minus sign is a word of its own: 5 does not say -5, but "a difference of -$5" says a refund of 5.
    """

    def spelt(word: str) -> str:
        bare = word.replace(",", "")
        return bare.rstrip("0").rstrip(".") if "." in bare else bare

    return " ".join(map(spelt, _WORD.findall(text.casefold().replace("\u2212", "-"))))


def place_in(text: str, phrase: str) -> int | None:
    """Where whole words of the text spell the phrase: 10 is not in 100, nor in 10.5."""
    place = f" {plain(text)} ".find(f" {plain(phrase)} ") if plain(phrase) else text.find(phrase)
    return None if place < 0 else place


def mentions(text: str, phrase: str) -> bool:
    return place_in(text, phrase) is not None


def lookup_key(call: ToolCall) -> str:
    """Equal for calls that look the same thing up."""
    return digest(call.name, {name: plain(str(value)) for name, value in call.arguments.items()})


def _is_in(said: list[str], phrase: str) -> bool:
    return any(mentions(text, phrase) for text in said)


def _pieces(changes: Iterable[Change]) -> set[str]:
    parts = (((table, key), (table, field, value), (table, key, field, value)) for table, key, field, value in changes)
    return {digest(*piece) for pieces in parts for piece in pieces}
