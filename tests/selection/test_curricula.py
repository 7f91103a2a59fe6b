from collections import Counter
from math import exp
from types import SimpleNamespace

import pytest

from tests.groups import group_of, task_named
from upturn.selection.curricula.by_difficulty import ByDifficulty
from upturn.selection.curricula.cooling import Cooling
from upturn.selection.curricula.retiring import Retiring
from upturn.selection.curricula.screened import Screened
from upturn.selection.horizons.longest_success import LongestSuccess
from upturn.selection.horizons.reference_length import ReferenceLength
from upturn.selection.horizons.schedule import Schedule

TASKS = {name: task_named(name, tags=(name,)) for name in "abc"}


def after(part, **rewards):
    part.observe([group_of(values, task=TASKS[name]) for name, values in rewards.items()])
    return part


def draws(curriculum, count=1, step=0):
    chosen = (curriculum.choose([*TASKS.values()], count, seed=seed, step=step, draw=0) for seed in range(300))
    return Counter(task.id for tasks in chosen for task in tasks)


def test_a_mastered_task_returns_only_when_too_few_are_left():
    curriculum = after(Retiring(), a=[1, 1], b=[1, 0])
    assert [set(draws(curriculum, count)) for count in (1, 2, 3)] == [{"c"}, {"b", "c"}, {"a", "b", "c"}]


def test_a_failing_task_cools_and_is_dropped_unless_it_succeeds():
    curriculum = after(after(Cooling(epochs=1), a=[0, 0], b=[0, 0]), a=[0, 0], b=[0, 0])
    assert curriculum.weight(TASKS["a"], 3) == exp(-2)
    assert draws(curriculum)["a"] / 300 == pytest.approx(exp(-2) / (1 + 2 * exp(-2)), abs=0.05)
    after(after(curriculum, b=[0, 1], c=[1, 1]), c=[1, 1])
    assert [curriculum.weight(task, 3) for task in TASKS.values()] == [0, 1, 1] and "a" not in draws(curriculum, 2)


def test_screening_tries_new_tasks_and_then_keeps_to_the_solved_ones():
    assert set(draws(after(Screened(tasks=2), a=[1, 0], b=[0, 0]))) == {"c"}
    assert set(draws(after(Screened(tasks=1), a=[1, 0], b=[0, 0]))) == {"a"}


def test_the_aim_moves_from_easy_to_hard():
    curriculum = after(ByDifficulty(aim=1.0, final_aim=0.0, steps=10), a=[1, 1], b=[1, 0], c=[0, 0])
    assert [draws(curriculum, step=step).most_common(1)[0][0] for step in (0, 5, 10, 99)] == [*"abcc"]


def test_horizons():
    task, taught = TASKS["a"], SimpleNamespace(taught=lambda task: ([], ["call"] * 3 * (task.id == "a")))
    assert [Schedule(shares=[0.1, 0.3, 1.0], every=2).turns(task, step, 10, None) for step in (1, 2, 4, 99)] == [
        1,
        3,
        10,
        10,
    ]
    assert [ReferenceLength().turns(TASKS[name], 0, 9, taught) for name in "ab"] == [6, 9]
    assert after(LongestSuccess(), a=[[0, 1], [1], [0, 0, 0, 0]]).turns(task, 0, 9, None) == 3


def test_a_horizon_leaves_room_for_the_turns_that_are_not_trained():
    group = group_of([[0, 0, 0, 1]]).with_turns(lambda turn: turn.id == "0/3", inherits=True)
    (horizon := LongestSuccess()).observe([group])
    assert horizon.turns(group.task, 0, 9, None) == 5
