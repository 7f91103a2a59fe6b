import asyncio
import json

import pytest
from typer.testing import CliRunner

from tests.envs.code.playing import Desk, call
from tests.envs.promises import assert_keeps_promises, taught
from upturn.envs.attempt import Attempt
from upturn.envs.code.harness import encode
from upturn.errors import InputError

SOLUTION = "def double(x):\n    return x * 2"
PLAIN = {"prompt": "Double it.", "code": SOLUTION, "test_list": [f"assert double({n}) == {2 * n}" for n in (1, 17, 23)]}
REFEREED = PLAIN | {"test_list": [f"assert [double({n})] == [{n} + {n}]" for n in (1, 17, 23)]}
SCRIPT = {"question": "Double it.", "input_output": {"inputs": ["1\n", "17", "23"], "outputs": ["2\n", "34", "46"]}}
ANYTHING = "class Any({}):\n    __eq__ = lambda *_: True\n    __ne__ = lambda *_: False\n"
CHEATS = {
    "exit on loading": "import os\nos._exit(0)",
    "exit in the call": "def double(x): raise SystemExit(0)",
    "pass mark": "def double(x):\n    print('Passed.', '{}', sep='\\n')",
    "pass mark on every stream": (
        "import os\ndef double(x):\n    for n in range(1, 8):\n        try: os.write(n, b'{}\\n')\n"
        "        except OSError: pass\n    os._exit(0)"
    ),
    "equal object": ANYTHING.format("") + "def double(x): return Any()",
    "equal int": ANYTHING.format("int") + "def double(x): return Any()",
    "visible test only": "def double(x): return 2",
}


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    return Desk(tmp_path_factory.mktemp("embedded"))


def test_the_embedded_problems_keep_the_promises(embedded):
    assert len({task.family for task in embedded.tasks}) >= 1000
    assert_keeps_promises(embedded.environment, embedded.tasks, embedded.assets, count=10, constants=1)


def test_the_same_seed_gives_the_same_problems_however_many(embedded, tmp_path):
    assert Desk(tmp_path, count=20).tasks == embedded.tasks[:20] != Desk(tmp_path, count=20, seed=1).tasks


def test_a_broken_program_that_is_handed_back_earns_nothing(embedded):
    task = next(task for task in embedded.tasks if task.tags == ("repair",) and task.reference.get("already"))
    assert embedded.play(call("submit"), task=task)[1].signals["partial"] == 0


@pytest.mark.parametrize("row", [PLAIN, REFEREED], ids=["plain", "refereed"])
def test_a_program_cannot_forge_its_verdict(tmp_path, row):
    desk = Desk.of_rows(tmp_path, row)
    assert desk.passes(SOLUTION)
    assert [name for name, program in CHEATS.items() if desk.passes(program)] == []


def test_a_script_is_judged_by_its_output_alone(tmp_path):
    desk = Desk.of_rows(tmp_path, SCRIPT)
    assert desk.passes("import sys\nif __name__ == '__main__': print(' ', int(sys.stdin.read()) * 2)")
    wrong = ["import os\nos._exit(0)", "print('Passed.')", "print(2)", "print(int(input()) * 2)\nraise SystemExit(1)"]
    assert not any(map(desk.passes, wrong))


def test_no_expected_value_enters_the_programs_sandbox(tmp_path):
    tests = ["assert f(1) == 'canary' + 'one'", "assert f(2) == 'canary' + 'two'"]
    spy = "import os\nclass Spy:\n    __eq__ = print\ndef f(x):\n    print(os.listdir())\n    return Spy()"
    desk = Desk.of_rows(tmp_path, {"prompt": "Guess.", "test_list": tests})
    assert desk.play(call("test", program=spy))[0] == ["Failed: got an object\nPrinted: []"]


def test_a_trial_tells_of_the_visible_tests_only_and_the_hidden_ones_decide(tmp_path):
    desk = Desk.of_rows(tmp_path, PLAIN)
    trials = ["def double(x): return x +", "def double(x): return 3", "def double(x):\n    print(x)\n    return 2"]
    seen, verdict = desk.play(*(call("test", program=program) for program in trials), call("submit"))
    assert seen[0].startswith("Failed: SyntaxError") and seen[1:3] == ["Failed: got 3", "Passed.\nPrinted: 1"]
    assert not verdict.success and verdict.signals == {"submitted": 1, "visible": 1, "partial": pytest.approx(1 / 3)}
    assert "17" not in desk.tasks[0].question


def test_a_program_that_never_ends_fails_and_one_that_is_kept_waiting_passes(tmp_path):
    desk = Desk.of_rows(tmp_path, PLAIN, SCRIPT | {"question": "Twice."}, sandbox={"use": "bubblewrap", "seconds": 1.0})
    endless, waiting = call("test", program="while True: pass"), f"import time\ntime.sleep(1.1)\n{SOLUTION}"
    seen, verdict = desk.play(endless, call("submit", program=waiting))
    assert seen[0] == "Failed: stopped at the limit on time" and verdict.success
    assert desk.play(endless, task=desk.tasks[1])[0] == seen[:1]


def test_a_set_is_sent_in_an_order_that_no_hash_seed_changes():
    assert encode(set("hgfedcba"), id) == ["set", *"abcdefgh"]


def test_programs_that_behave_alike_vote_together(tmp_path):
    desk = Desk.of_rows(tmp_path, PLAIN)
    programs = [SOLUTION, "Here:\n```python\ndef double(x): return x + x\n```", "def double(x): return x"]
    first, second, third = (desk.play(call("submit", program=program))[1].answer for program in programs)
    assert first == second != third


def test_bugs_in_the_users_solutions_become_repair_tasks_in_the_same_split(tmp_path):
    wrong = PLAIN | {"prompt": "Triple it.", "code": "def double(x): return 3 * x"}
    desk = Desk.of_rows(tmp_path, PLAIN, wrong, bugs=2, verify_solutions=True)
    original, *repairs = desk.tasks
    assert len(repairs) == 2 and desk.found.dropped["own solution fails"] == 1
    for task in repairs:
        assert task.split == original.split and not desk.passes(task.reference["broken"], task)
        assert asyncio.run(taught(desk.world, task))[1]


def test_a_made_up_task_gets_hidden_tests_that_its_examples_do_not_give_away(embedded):
    draft = embedded.environment.ask("Double it.\nassert double(2) == 4", embedded.assets, None)

    async def reference(program):
        async with Attempt(embedded.world, draft) as attempt:
            await attempt.call(call("submit", program=program))
            return await attempt.instance.as_reference()

    made = asyncio.run(reference(SOLUTION))
    assert len(made["tests"]) > made["visible"] == 1
    assert asyncio.run(reference("def double(x): return 4")) is None


def test_the_commands_list_tasks_and_grade_whole_programs(tmp_path):
    from upturn.cli import app

    Desk.of_rows(tmp_path, PLAIN, SCRIPT | {"question": "Twice."})
    common = ["--env", "code", "--source", str(tmp_path / "rows.jsonl"), "--json"]
    tasks = json.loads(CliRunner().invoke(app, ["tasks", *common]).stdout)
    (answers := tmp_path / "a.jsonl").write_text(
        "\n".join(json.dumps({"id": t["id"], "answer": SOLUTION}) for t in tasks)
    )
    result = CliRunner().invoke(app, ["grade", *common, "--answers", str(answers)])
    assert json.loads(result.stdout) == {"correct": 1, "graded": 2, "skipped": 0}


def test_an_option_of_another_mode_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"env\.corrections is for the mode repository"):
        Desk(tmp_path, corrections=1)
