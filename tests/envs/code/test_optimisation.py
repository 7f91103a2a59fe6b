import asyncio
import json
import re

import pytest

from tests.envs.code.playing import Desk, call
from tests.envs.promises import taught
from upturn.envs.code.optimisation.instance import GOOD_ENOUGH
from upturn.envs.code.optimisation.scoring import KINDS, challenge_of, own_score
from upturn.envs.contract import check_contract, passes_by_doing_nothing
from upturn.errors import InputError


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    options = {"kinds": list(KINDS), "count": 21, "held_out": ["tour"], "patience": 2}
    return Desk(tmp_path_factory.mktemp("optimisation"), mode="optimisation", **options)


@pytest.mark.parametrize("kind", KINDS)
def test_the_teacher_solves_each_kind_and_doing_nothing_does_not(desk, kind):
    task = next(task for task in desk.tasks if task.tags == (kind,))
    assert asyncio.run(taught(desk.world, task))[1] and not asyncio.run(passes_by_doing_nothing(desk.world, task))


@pytest.mark.parametrize("kind", ["regression", "policy"])
def test_no_one_setting_of_a_training_script_solves_many_tasks(tmp_path, kind):
    tasks = Desk(tmp_path, mode="optimisation", kinds=[kind], count=20).tasks

    def solves(script, task):
        baseline, known = task.reference["hidden"]
        score = own_score(challenge_of(**task.input), script, task.input["seed"], "hidden")
        return (score - baseline) / (known - baseline) >= GOOD_ENOUGH

    scripts = [task.reference["solution"] for task in tasks[:2]]
    unscaled = re.sub(r"\d+, \d+\n", "0, 1000\n", scripts[0], count=1)
    assert all(sum(solves(script, task) for task in tasks) <= 0.1 * len(tasks) for script in [*scripts, unscaled])


def test_a_table_of_the_actions_that_inspect_gives_away_is_no_trained_policy(desk):
    task = next(task for task in desk.tasks if task.tags == ("policy",))
    script = "def act(x): return 0\ndef learn(*_): pass\ndef best(x): return {}".format
    probes = [step for action in (0, 1) for step in (call("evaluate", program=script(action)), call("inspect"))]
    low, high, count = map(int, re.search(r"from (\d+) to (\d+), in (\d+)", task.question).groups())
    wrong = [json.loads(re.search(r"\[.*\]", text)[0]) for text in desk.play(*probes, task=task)[0][1::2]]
    table = [0 if state not in wrong[0] else 1 if state not in wrong[1] else 2 for state in range(count)]
    copied = script(f"{table}[int((x - {low}) / {high - low} * {count})]")
    seen, verdict = desk.play(call("evaluate", program=copied), call("submit"), task=task)
    assert seen[0] == "accuracy 1: kept." and not verdict.success


def test_it_keeps_the_contract(desk):
    asyncio.run(check_contract(desk.world, desk.tasks[:1]))


def test_held_out_kinds_are_the_test_set(desk):
    assert {(task.split == "test", task.tags == ("tour",)) for task in desk.tasks} == {(True, True), (False, False)}


def test_the_best_program_counts_when_the_budget_ends(desk):
    good, flat = call("evaluate", program=desk.tasks[0].reference["solution"]), call("evaluate", program="score = min")
    seen, verdict = desk.play(good, call("inspect"), flat, flat, call("submit", program="score = min"))
    assert (
        len(seen) == 4 and seen[0].endswith("kept.") and seen[1].startswith("Worst") and seen[3].endswith("no better.")
    )
    assert verdict.success and (verdict.signals["evaluations"], verdict.signals["improvements"]) == (3, 1)


def test_only_finite_numbers_are_scores_and_patience_runs_out(desk):
    programs = [
        "def score(*a): return float('inf')",
        "import os\nprint('value 999: kept.')\nos._exit(0)",
        "score = max",
    ]
    seen, verdict = desk.play(*(call("evaluate", program=program) for program in programs))
    assert seen == ["Failed: score must return a finite number", "Failed: the program ended without a result"]
    assert verdict.signals["partial"] == 0 and verdict.signals["errors"] == 2


def test_an_unknown_kind_is_refused(tmp_path):
    with pytest.raises(InputError, match="did you mean knapsack"):
        Desk(tmp_path, mode="optimisation", kinds=["napsack"])
