"""A game as a model or a template describes it: rooms in a row, things in them, a goal, and the steps that reach it."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from upturn.parts import Options

Words = Annotated[str, AfterValidator(lambda text: " ".join(text.lower().split()))]
RESERVED = frozenset({"a", "an", "the", "and", "then", "from", "with", "on", "into", "all"})  # The parser's own words.
SKILLS = {"go": "navigate", "insert": "put"}  # The other verbs are their skills' names.


class Thing(Options):
    name: Words = Field(min_length=1, max_length=40)
    kind: Literal["object", "food", "key", "container", "supporter"] = "object"
    place: Words
    state: Literal["open", "closed", "locked"] | None = None  # Of a container.
    opens: Words | None = None  # Of a key.


class Description(Options):
    idea: str = ""  # Games with the same idea share a split.
    goal: str = Field(min_length=1, max_length=1000)
    rooms: list[Words] = Field(min_length=1, max_length=20)  # From west to east.
    start: Words | None = None
    things: list[Thing] = Field(max_length=50)
    steps: list[Words] = Field(min_length=1, max_length=50)

    @model_validator(mode="after")
    def _hold_together(self) -> Self:
        kinds = dict.fromkeys(self.rooms, "room") | {thing.name: thing.kind for thing in self.things}
        if len(kinds) < len(self.rooms) + len(self.things):
            raise ValueError("two rooms or things have one name")
        for name in kinds:
            if not re.fullmatch(r"\w[\w '-]*", name) or RESERVED & set(name.split()):
                raise ValueError(f"the name {name!r:.50} should be plain words, with none such as the or with")
        if self.start and self.start not in self.rooms:
            raise ValueError(f"the start, {self.start:.50}, is none of the rooms")
        for thing in self.things:
            places = ["room"] if thing.kind in ("container", "supporter") else ["room", "container", "supporter"]
            if kinds.get(thing.place) not in places:
                raise ValueError(f"the place of {thing.name}, {thing.place:.50}, is no {' or '.join(places)}")
            if thing.opens and (thing.kind, kinds.get(thing.opens)) != ("key", "container"):
                raise ValueError(f"{thing.name} opens {thing.opens:.50}, but only keys open, and only containers")
            if thing.state and thing.kind != "container":
                raise ValueError(f"{thing.name} is {thing.state}, but is no container")
        return self

    @property
    def skills(self) -> tuple[str, ...]:
        return tuple(sorted({SKILLS.get(verb := step.partition(" ")[0], verb) for step in self.steps}))
