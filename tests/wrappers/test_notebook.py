import asyncio

import pytest

from tests.envs.promises import taught
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.recipes import environment_of
from upturn.records import Task
from upturn.settings import Settings
from upturn.tools import ToolCall

SUM = Task("math", "train", "What is 5 and 7?", {"match": "exact"}, "12", family="sum")


def cell(code):
    return ToolCall("cell", {"code": code})


@pytest.fixture
def attempt(tmp_path):
    def make(**options):
        environment = build_environment({"name": "math", "wrappers": [{"use": "notebook", **options}]})
        return Attempt(environment.world(tmp_path), SUM)

    return make


def course(attempt, *codes):
    async def played():
        async with attempt:
            await attempt.replay(map(cell, codes))
            return [seen.text for _, seen in attempt.history], await attempt.instance.verdict()

    return asyncio.run(played())


def test_variables_stay_and_tools_are_functions(attempt):
    seen, verdict = course(played := attempt(), "x = python('5+7')", "1/0", "x * 2", "answer(text=x)", "1")
    assert seen == ["(no output)", "ZeroDivisionError: division by zero", "1212", "12"]
    assert verdict.success and (verdict.signals["cells"], verdict.signals["failed_cells"]) == (4, 1)
    assert "answer(text: str) Give the result." in played.opening[0]["content"]
    assert [tool.name for tool in played.instance.tools] == ["cell"]


def test_a_bad_call_raises_in_the_cell(attempt):
    seen, _ = course(attempt(), "answer(wrong='1')", "answer('1', '2')")
    assert seen[0].startswith("ToolError: answer, argument") and seen[1] == "TypeError: answer takes (text)"


def test_a_cell_past_a_limit_loses_the_variables_and_the_episode_goes_on(attempt):
    limited = attempt(calls=2, sandbox={"use": "bubblewrap", "output": 2000})
    codes = ["x = 1\nwhile True: python('1')", "x", "print('x' * 5000)", "import os; os._exit(0)", "answer('12')"]
    seen, verdict = course(limited, *codes)
    told = ["at most 2 times; all variables are lost", "NameError", "printed too much", "interpreter ended"]
    assert all(words in text for words, text in zip(told, seen, strict=False)) and verdict.success


def test_a_fork_has_variables_of_its_own(attempt):
    async def played():
        async with attempt() as trunk:
            await trunk.call(cell("import random; x = [random.random()]"))
            async with await trunk.fork() as branch:
                theirs = await branch.call(cell("x.append(1); x"))
            return theirs.text, (await trunk.call(cell("x"))).text

    theirs, ours = asyncio.run(played())
    assert theirs == ours.replace("]", ", 1]")


def test_the_teacher_writes_cells_under_the_recipe_l0(tmp_path):
    small = {"name": "search", "pages": 200, "walks": 20}
    environment = environment_of(Settings.read({"env": small, "rl": {"recipe": "l0"}}))
    played, won = asyncio.run(taught(environment.world(tmp_path), environment.tasks(tmp_path).tasks[0]))
    assert won and {call.name for call in played.calls} == {"cell"}
