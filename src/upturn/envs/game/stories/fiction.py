"""Games that are built from descriptions and practise named skills, after STARLING."""

import json
import re
from collections.abc import Iterator
from random import Random
from typing import Any

from upturn.envs.game.hosted.host import Crashed
from upturn.envs.game.stories.descriptions import Description
from upturn.envs.game.stories.games import Stories, StorySettings, Told
from upturn.envs.game.stories.ideas import IDEAS, describe
from upturn.errors import InputError
from upturn.models import ChatModel, Withheld

REQUEST = (
    "Describe a small text adventure about {idea}, as one JSON object like the example. It should practise these "
    "skills: {skills}. The rooms lie from west to east. A thing's kind is object, food, key, container or supporter. "
    "The steps must win the game, and be of these forms: go east, go west, open C, close C, unlock C with K, "
    "lock C with K, take O, take O from C, drop O, put O on S, insert O into C, eat F. The goal must tell the player "
    "enough to find them.\nExample: {example}"
)


class FictionSettings(StorySettings):
    ideas: list[str] = []  # For `env.author`, in place of the embedded ones.


class Fiction(Stories):
    Settings = FictionSettings
    own: FictionSettings
    count = 120

    def stories(self) -> Iterator[Told]:
        if self.own.ideas and not self.options.author:
            raise InputError("env.game: fiction has ideas of your own, so env.author must name a model to write them")
        seeds, ideas = list(self.seeds()), self.own.ideas or list(IDEAS)
        orders = [(ideas[seed % len(ideas)], level, seed) for level, seed in seeds]
        if author := self.options.author:
            drafts = author.side_by_side(lambda order: _written(author, *order), orders)
        else:
            drafts = [describe(idea, level, Random(seed)) for idea, level, seed in orders]
        for (idea, level, seed), draft in zip(orders, drafts, strict=True):
            try:
                description = Description.read(draft).model_copy(update={"idea": idea})
            except InputError:
                yield Told(seed, "the description is malformed")
            else:
                yield self._built(description, seed, level)

    def _built(self, description: Description, seed: int, *tags: str) -> Told:
        try:
            story = self.write("build", description.model_dump())
        except Crashed:
            story = "TextWorld cannot build it"
        return Told(seed, story, (*tags, *description.skills), description.idea or None)


def _written(author: ChatModel, idea: str, level: str, seed: int) -> Any:
    example = describe("making tea", level, Random(seed))
    skills = ", ".join(Description.read(example).skills)
    request = REQUEST.format(idea=idea, skills=skills, example=json.dumps(example))
    try:
        reply = author.chat([{"role": "user", "content": request}], seed=seed)["content"]
        return json.loads((re.search(r"\{.*\}", reply, re.DOTALL) or [""])[0])
    except (Withheld, ValueError, RecursionError):
        return None
