"""Playing the service environment by hand, and a model that answers from a script."""

import asyncio
from contextlib import contextmanager

from tests.servers import chat_reply, serving
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.tools import ToolCall, speech


class Service:
    def __init__(self, assets, models=None, **options):
        self.environment, self.assets = build_environment({"name": "service", **options}, models), assets
        self.found = self.environment.tasks(assets)
        self.tasks, self.world = self.found.tasks, self.environment.world(assets)

    def tagged(self, *tags):
        return next(task for task in self.tasks if task.tags == tags)

    def play(self, task, *steps):
        """A step is text to say, or a tool's name and arguments. Returns the observations and the verdict."""

        async def episode():
            async with Attempt(self.world, task) as attempt:
                await attempt.replay(speech(step) if isinstance(step, str) else ToolCall(*step) for step in steps)
                self.opening = attempt.opening
                return [seen for _, seen in attempt.history], await attempt.instance.verdict()

        return asyncio.run(episode())

    def passes(self, task, *steps):
        return self.play(task, *steps)[1].success


@contextmanager
def model(reply):
    """Yields a `models` map with `m`, whose text is `reply(messages)`."""
    with serving(lambda path, body, headers: chat_reply(reply(body["messages"]))) as url:
        yield {"m": {"use": "endpoint", "url": url, "model": "m"}}
