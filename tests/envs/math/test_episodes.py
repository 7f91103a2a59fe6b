import asyncio
import socket

import pytest

from tests.envs.promises import measure
from tests.sandboxes import programs
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.math.running import Runner
from upturn.errors import InputError
from upturn.interpreter import run_alone
from upturn.recipes import environment_of
from upturn.records import Task
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.settings import Settings
from upturn.tools import ToolCall, speech

SUM = Task("math", "train", "What is 5 and 7?", {"match": "exact"}, "12", family="sum")
TARGET = Task("math", "train", "Make 6.", {"match": "target", "numbers": [9, 5, 2], "target": 6}, "9-5+2", family="6")


def python(code):
    return ToolCall("python", {"code": code})


def answer(text):
    return ToolCall("answer", {"text": text})


@pytest.fixture
def course(tmp_path):
    """What each call gave, the verdict, and the reference that the episode would make."""

    async def played(calls, task, options):
        async with Attempt(build_environment({"name": "math", **options}).world(tmp_path), task) as attempt:
            await attempt.replay(calls)
            seen = [observation.text for _, observation in attempt.history]
            return seen, await attempt.instance.verdict(), await attempt.instance.as_reference()

    return lambda calls, task=SUM, **options: asyncio.run(played(calls, task, options))


def test_code_shows_its_output_its_last_value_or_its_error_and_keeps_nothing(course):
    codes = ["x = 5\nprint('a')\nx + 7", "y = 1\nx", "x = (", "x = 1", "print('ab' * 99)"]
    seen, verdict, _ = course([*map(python, codes), answer("12")], shown_chars=50)
    assert seen[:2] == ["a\n12", "NameError: name 'x' is not defined (line 2)"]
    assert seen[2].startswith("SyntaxError") and seen[3] == "(no output)" and len(seen[4]) == 55
    assert verdict.success and verdict.answer == "12"
    assert verdict.signals == {"answered": 1, "tool_calls": 5, "tool_errors": 2, "partial": 1}


def test_what_code_defines_can_be_sent_to_a_pool_and_its_parting_words_are_shown(course):
    pooled = "from multiprocessing import Pool\ndef f(x): return x * x\nwith Pool(1) as pool: print(pool.map(f, [3]))"
    assert course([python(pooled), python("import sys; sys.exit('no root')")])[0] == ["[9]", "no root"]


def test_a_sum_gives_the_same_with_and_without_the_sandbox():
    for code in ("-(7+5)/4*0.1", "2*-3", "1/0", "07+1"):
        assert asyncio.run(Runner(Bubblewrap(), 99)(code)) == run_alone(Bubblewrap(), code, 99)


def test_greedy_and_prying_programs_fail_and_the_episode_goes_on(course, tmp_path):
    (planted := tmp_path / "planted").write_text("private")
    with socket.create_server(("127.0.0.1", 0)) as server:
        prying = [f"open({str(planted)!r}).read()", f"import socket; socket.create_connection({server.getsockname()})"]
        calls = [*map(python, [programs.FORKS, programs.MEMORY, programs.FLOOD, *prying]), answer("12")]
        seen, verdict, _ = course(calls, sandbox={"use": "bubblewrap", "megabytes": 128, "seconds": 60.0})
    told = ["too many processes", "too much memory", "printed too much", "FileNotFound", "ConnectionRefused"]
    assert all(words in text for words, text in zip(told, seen, strict=False)), seen
    assert verdict.success and verdict.signals["tool_errors"] == 5
    seen, verdict, _ = course([python(programs.LOOP), answer("12")], sandbox={"use": "bubblewrap", "seconds": 0.3})
    assert seen[0] == "Error: the code ran for too long" and verdict.success


def test_printing_the_result_is_not_answering(course):
    assert not course([python("5+7"), python(r"print('\\boxed{12}'); exit()")])[1].success


def test_fenced_code_and_a_boxed_answer_need_no_tool_call(course):
    replies = ["Let me think.", "So:\n```python\nprint(5 + 7)\n```", r"It is \boxed{12}."]
    seen, verdict, _ = course(map(speech, replies))
    assert seen[0].startswith("Error") and seen[1] == "12" and verdict.success


def test_only_a_number_that_code_worked_out_can_be_a_reference(course):
    assert [course([python(code), answer("12")])[2] for code in ("24/2", "12", "5+6")] == ["12", None, None]


def test_the_checker_says_what_is_wrong_and_any_expression_that_checks_is_right(course):
    checks = [ToolCall("check", {"expression": text}) for text in ("9-5-2", "9-5", "6", "9**5", "9+2-5")]
    seen, verdict, _ = course([*checks, answer("2-5+9 = 6")], TARGET)
    told = ["4 too little", "2 is not used", "6 is not one of", "not allowed", "OK"]
    assert all(words in text for words, text in zip(told, seen, strict=False)) and verdict.success
    typeset = r"\boxed{\left(9 − 5\right) + 2}"
    seen, verdict, _ = course([ToolCall("check", {"expression": typeset}), answer(typeset)], TARGET)
    assert seen[0] == "OK" and verdict.success
    near = course([answer("9-5-2")], TARGET)[1]
    assert not near.success and 0 < near.signals["partial"] < 0.5


def test_without_bubblewrap_only_an_opt_out_runs_code(course, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    for options in ({}, {"sandbox": "unsafe", "wrappers": ["notebook"]}):
        with pytest.raises(InputError, match="needs a sandbox"):
            build_environment({"name": "math", **options}).check_with_wrappers()
    assert course([python("2**5")], sandbox="unsafe")[0] == ["32"]


@pytest.mark.parametrize("recipe", ["retool", "simpletir", "leanabell", "ufo", "gril", "mint"])
def test_a_recipes_environment_builds_and_its_teacher_plays(tmp_path, recipe):
    environment = environment_of(Settings.read({"env": {"name": "math", "problems": 30}, "rl": {"recipe": recipe}}))
    figures = measure(environment, environment.tasks(tmp_path).tasks, tmp_path, count=10, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)
