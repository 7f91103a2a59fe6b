"""What a task asks for: an answer, a state that tools read back, or both."""

import re
from typing import Any, Self

from pydantic import model_validator

from upturn.envs.forms import exact_form, loose_form
from upturn.parts import Options


class Call(Options):
    tool: str
    arguments: dict[str, Any] = {}


class Check(Call):
    """A call that reads state, and what it must then say."""

    equals: Any = None
    contains: str | list[str] = []
    lacks: str | list[str] = []

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.equals is None and not (self.contains or self.lacks):
            raise ValueError("it needs equals, contains or lacks")
        return self

    def holds(self, text: str, failed: bool) -> bool:
        """An error contains nothing and lacks nothing, but it can be just what is expected."""
        wanted, unwanted = ([words] if isinstance(words, str) else words for words in (self.contains, self.lacks))
        if (wanted or unwanted) and failed:
            return False
        equal = self.equals is None or exact_form(text) == exact_form(self.equals)
        return equal and all(word in text for word in wanted) and not any(word in text for word in unwanted)


class Reference(Options):
    answer: list[str] = []  # Any one of them is right.
    state: list[Check] = []
    calls: list[Call] = []  # A solution, for the teacher.
    row: dict[str, Any] = {}  # The other columns, for the user's checker.

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def accepts(self, answer: str | None) -> bool:
        return answer is not None and loose_form(answer) in map(loose_form, self.answer)


def occurs_in(answer: str, text: str) -> bool:
    """As whole words, so that 4 is not found in 42 or in 4.5."""
    words = re.escape(" ".join(answer.casefold().split()).strip("\"'`*. "))
    return bool(words and re.search(rf"(?<!\w)(?<!\d\.){words}(?!\w|\.\d)", " ".join(text.casefold().split())))
