import asyncio

import pytest

from tests.envs.code.playing import Desk, call
from tests.envs.promises import taught
from upturn.envs.code.optimisation.scoring import KINDS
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
