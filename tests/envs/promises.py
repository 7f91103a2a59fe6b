"""What every built-in environment promises of its synthesised tasks."""

import asyncio
from collections import Counter
from random import Random

from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract, passes_by_doing_nothing
from upturn.hashing import digest
from upturn.tasks import spread


async def taught(world, task):
    """The teacher's attempt, closed, and whether it succeeded."""
    async with Attempt(world, task) as attempt:
        await attempt.follow(world.teacher(task, Random(task.id)))
        return attempt, attempt.done and await attempt.succeeded()


async def replays(world, task, calls):
    async with Attempt(world, task) as attempt:
        await attempt.replay(calls)
        return await attempt.succeeded()


def measure(environment, tasks, assets, count=20, constants=3):
    """On `count` tasks: the shares that the teacher solves, that doing nothing passes, and the best constant's.

    The constants tried are the commonest of the teacher's last calls, and of its whole scripts.
    """
    world, chosen = environment.world(assets), spread(tasks, count, "promises")

    async def figures():
        await check_contract(world, chosen[:2])
        lessons = [await taught(world, task) for task in chosen]
        candidates = []
        for scripts in ([a.calls[-1:] for a, _ in lessons], [a.calls for a, _ in lessons]):
            by_key = {digest([vars(call) for call in calls]): calls for calls in scripts}
            often = Counter(digest([vars(call) for call in calls]) for calls in scripts).most_common(constants)
            candidates += [by_key[key] for key, _ in often if by_key[key] not in candidates]
        passed = [sum([await replays(world, task, calls) for task in chosen]) for calls in candidates]
        return {
            "teacher": sum(won for _, won in lessons) / len(chosen),
            "idle": sum([await passes_by_doing_nothing(world, task) for task in chosen]) / len(chosen),
            "constant": max(passed) / len(chosen),
        }

    try:
        return asyncio.run(figures())
    finally:
        environment.close()


def assert_keeps_promises(environment, tasks, assets, count=20, constants=2):
    figures = measure(environment, tasks, assets, count, constants)
    assert figures["teacher"] >= 0.95 and figures["idle"] == 0 and figures["constant"] <= 0.1, figures
