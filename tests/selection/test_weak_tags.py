import json
from collections import Counter

import pytest

from tests.doubles import episode_of
from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula.weak_tags import WeakTags
from upturn.tasks import balanced

TASKS = [Task("e", "train", str(n), {}, 0, str(n), ("join",) if n < 10 else ("filter",)) for n in range(100)]


def share_of_joins(curriculum):
    chosen = [task for step in range(200) for task in curriculum.choose(TASKS, 4, seed=0, step=step, draw=0)]
    return Counter(task.tags for task in chosen)["join",] / len(chosen)


def test_what_fails_is_drawn_more_and_the_state_survives_a_checkpoint():
    curriculum = WeakTags()
    assert share_of_joins(curriculum) == pytest.approx(0.5, abs=0.05)
    curriculum.observe([ScoredGroup(t, (episode_of("e", success="join" not in t.tags),), (0.0,)) for t in TASKS])
    assert share_of_joins(curriculum) == pytest.approx(1.1 / 1.2, abs=0.05)
    restored = WeakTags()
    restored.restore(json.loads(json.dumps(curriculum.state())))
    assert share_of_joins(restored) == share_of_joins(curriculum)


def test_a_step_has_no_task_twice_and_ignores_their_order():
    chosen = WeakTags().choose(TASKS, 200, seed=0, step=0, draw=0)
    assert len({task.id for task in chosen}) == len(chosen) == len(TASKS)
    assert chosen == WeakTags().choose(TASKS[::-1], 200, seed=0, step=0, draw=0)


def test_many_tiny_kinds_do_not_outvote_a_large_one():
    tasks = [Task("e", "train", str(n), {}, 0, str(n), (str(n),) if n < 10 else ("common",)) for n in range(2000)]
    drawn = [task for step in range(50) for task in WeakTags().choose(tasks, 4, seed=0, step=step, draw=0)]
    for chosen in (drawn, balanced(tasks)[:39]):
        assert sum(task.tags == ("common",) for task in chosen) > 0.7 * len(chosen)
