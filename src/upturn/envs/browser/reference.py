"""What a task asks for: an answer, a state of the page or of the server, or both. And a way to get there."""

import json
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from upturn.envs.forms import exact_form, loose_form
from upturn.parts import Options

ToolName = Literal["click", "type", "press", "scroll", "back", "goto"]


class Check(Options):
    """One thing to read, and what it must say."""

    page: Literal["url", "text"] | None = None
    element: str | None = Field(default=None, min_length=1)  # A CSS selector.
    route: str | None = Field(default=None, min_length=1)
    key: str | None = None  # In the route's JSON, such as orders.0.status.
    equals: Any = None
    contains: str | list[str] = []
    lacks: str | list[str] = []

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if [self.page, self.element, self.route].count(None) != 2:
            raise ValueError("it needs one of page, element and route")
        if self.key is not None and not self.route:
            raise ValueError("a key needs a route")
        if self.equals is None and not (self.contains or self.lacks):
            raise ValueError('it needs equals, contains or lacks; for a part that is missing, write "null" in quotes')
        return self

    def holds(self, text: str | None) -> bool:
        """What is not there lacks nothing, or going to another page would pass."""
        if self.route:
            text = exact_form(_part(text or "", self.key) if self.key else text)
        is_there, text = text is not None and not (self.route and text == "null"), text or ""
        wanted, unwanted = ([words] if isinstance(words, str) else words for words in (self.contains, self.lacks))
        forms = loose_form if type(self.equals) in (int, float) else exact_form
        equal = self.equals is None or forms(text) == forms(exact_form(self.equals))
        lacks = all(is_there and word not in text for word in unwanted)
        return equal and lacks and all(word in text for word in wanted)


class Action(Options):
    tool: ToolName
    text: str = ""  # Its argument, with controls by their names.
    at: list[int] | None = Field(default=None, min_length=2, max_length=2)  # The control's pixel, for screenshots.


class Reference(Options):
    answer: list[str] = []  # Any one of them is right.
    checks: list[Check] = []
    actions: list[Action] = []  # A solution, for the teacher.

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def accepts(self, answer: str | None) -> bool:
        return answer is not None and loose_form(answer) in map(loose_form, self.answer)


def _part(text: str, key: str) -> Any:
    """None if there is no such part."""
    try:
        value = json.loads(text)
        for step in key.split("."):
            value = value[int(step) if isinstance(value, list) else step]
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    return value
