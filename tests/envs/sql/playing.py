"""Episodes of the SQL environment, played call by call."""

import asyncio
from contextlib import closing

from tests.envs.promises import taught
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.tools import ToolCall


def sql_environment(source, **options):
    return closing(build_environment({"name": "sql", "source": str(source), "queries": 30, **options}))


def seen(environment, assets, tool, *texts):
    """What the tool shows for each text."""
    argument = {"schema": "tables", "search": "words"}.get(tool, "sql")

    async def play():
        async with Attempt(environment.world(assets), environment.ask("?", assets, None)) as attempt:
            return [(await attempt.call(ToolCall(tool, {argument: text}))).text for text in texts]

    return asyncio.run(play())


def lessons(environment, tasks, assets):
    """The teacher's attempts, all of which must succeed."""

    async def play():
        return [await taught(environment.world(assets), task) for task in tasks]

    attempts, successes = zip(*asyncio.run(play()), strict=True)
    assert all(successes)
    return attempts
