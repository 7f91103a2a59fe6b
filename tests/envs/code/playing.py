import asyncio
import json

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.tools import ToolCall


class Desk:
    """A code environment with its tasks."""

    def __init__(self, folder, models=None, **options):
        self.assets = folder / "assets"
        self.environment = build_environment({"name": "code", **options}, models)
        self.found = self.environment.tasks(self.assets)
        self.tasks, self.world = self.found.tasks, self.environment.world(self.assets)

    @classmethod
    def of_rows(cls, folder, *rows, **options):
        (path := folder / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return cls(folder, source=str(path), **options)

    def play(self, *calls, task=None):
        """What each call gave, and the verdict."""

        async def run():
            async with Attempt(self.world, task or self.tasks[0]) as attempt:
                await attempt.replay(calls)
                return [seen.text for _, seen in attempt.history], await attempt.instance.verdict()

        return asyncio.run(run())

    def passes(self, program, task=None):
        return self.play(call("submit", program=program), task=task)[1].success


def call(name, /, **arguments):
    return ToolCall(name, arguments)
