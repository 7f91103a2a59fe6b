"""Builders of search environments, and plays of them without a model."""

import asyncio
import json
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp

from tests.envs.promises import taught
from upturn.envs import Environment, build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.search.corpus import Corpus
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

ARGUMENTS = {"read": "title", "answer": "text", "edit": "changes", "facts": "subject"}
PAGES = {
    "Zoë Marsh": "Zoë Marsh is a painter. She was born in Port Elm.",
    "Port Elm": "Port Elm is a fishing town. It was founded in 1821.",
    "Apollo 7": "Apollo 7 was a flight around the Earth.",
    "Apollo 8": "Apollo 8 was a flight around the Moon.",
}
CORPUS = [{"title": title, "text": text} for title, text in PAGES.items()]
QUESTION = {"question": "When was the birthplace of Zoë Marsh founded?", "answer": "1821"}


def call(name, text):
    return ToolCall(name, {ARGUMENTS.get(name, "query"): text})


def jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(path)


@dataclass
class Built:
    environment: Environment
    found: TaskSet
    assets: Path

    @property
    def tasks(self):
        return self.found.tasks

    @property
    def pages(self):
        return {title: [p.text for p in passages] for title, passages in Corpus.load(self.assets).pages.items()}

    def play(self, *calls, task=None):
        """The observations, and the verdict."""

        async def played():
            async with Attempt(self.environment.world(self.assets), task or self.tasks[0]) as attempt:
                await attempt.replay(call(*pair) for pair in calls)
                return [seen for _, seen in attempt.history], await attempt.instance.verdict()

        return asyncio.run(played())

    def shown(self, name, text):
        return self.play((name, text))[0][0].text

    def taught(self, task):
        """The teacher's attempt, and whether it succeeded."""
        return asyncio.run(taught(self.environment.world(self.assets), task))


def build(folder, **options):
    environment, assets = build_environment({"name": "search", **options}), Path(mkdtemp(dir=folder, prefix="."))
    return Built(environment, environment.tasks(assets), assets)


def with_corpus(folder, corpus=CORPUS, questions=(QUESTION,), **options):
    """`corpus` is rows, or a path."""
    source = jsonl(folder / "corpus.jsonl", corpus) if isinstance(corpus, list) else corpus and str(corpus)
    return build(folder, source=source, questions=jsonl(folder / "asked.jsonl", questions), **options)
