"""Ways to play a task in tests and benchmarks."""

import asyncio
import re

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.game.grids import STEPS
from upturn.tools import ToolCall

BACK = {"up": "down", "down": "up", "left": "right", "right": "left"}


def dealt(assets, game, models=None, **options):
    environment = build_environment({"name": "game", "game": game, **options}, models)
    return environment, environment.tasks(assets).tasks


def move(text):
    return ToolCall("move", {"action": text})


def played(environment, task, assets, *moves):
    """The observations and the verdict. A move is a text or a call."""

    async def play():
        async with Attempt(environment.world(assets), task) as attempt:
            await attempt.replay(move(call) if isinstance(call, str) else call for call in moves)
            return [seen for _, seen in attempt.history], await attempt.instance.verdict()

    return asyncio.run(play())


def best_script_share(environment, tasks, assets):
    """Of all sequences of moves on boards without chance, the share of the tasks that the best one wins."""

    def most(boards, made):
        best = 0
        for way in STEPS:
            reached = [(table, table.after(state, way)) for table, state in boards]
            reached = [(table, state) for table, state in reached if state is not None]
            going = [(table, state) for table, state in reached if not table.is_won(state) and made + 1 < table.limit]
            best = max(
                best, sum(table.is_won(state) for table, state in reached) + (most(going, made + 1) if going else 0)
            )
        return best

    tables = [environment.match(task, assets).table for task in tasks]
    return most([(table, table.state) for table in tables], 0) / len(tasks)


def walker_wins(environment, task, assets):
    match, text, last = environment.match(task, assets), task.question, None
    match.begin()
    while not match.view.over:
        goal, blocked = (re.findall("|".join(STEPS), part) for part in text.partition("Goal:")[2].split(".", 1))
        last = next((way for way in (*goal, *STEPS) if way not in blocked and way != BACK.get(last)), "up")
        text = match.play(last).text
    return match.verdict().success
