from collections import Counter
from random import Random

from upturn.records import Task
from upturn.selection.curricula.shuffled import Shuffled
from upturn.tasks import balanced, in_runs, spread, without_leaks

TASKS = [Task("e", "train", f"{family} {way}", {}, 0, str(family)) for family in range(10) for way in range(3)]


def test_what_is_held_out_leaves_the_training_set():
    held = [Task("e", "test", "another phrasing", {}, 0, "0"), Task("e", "validation", "1 0", {}, 5, "other")]
    dropped = Counter()
    kept = without_leaks([*TASKS, TASKS[-1], *held], dropped)
    assert kept == [*TASKS[4:], *held]
    assert dropped == {"in a held-out split": 4, "repeated": 1}


def test_a_choice_covers_the_families_first_and_ignores_order():
    chosen = spread(TASKS, 12, "salt")
    assert len({task.family for task in chosen[:10]}) == 10
    assert chosen == spread(Random(0).sample(TASKS, len(TASKS)), 12, "salt") != spread(TASKS, 12, "pepper")


def test_balancing_gives_every_combination_of_tags_its_turn():
    tags = [("a",), ("a",), ("a",), ("a", "b"), (), ("a", "b")]
    tasks = [Task("e", "train", str(n), {}, 0, "f", own) for n, own in enumerate(tags)]
    assert [task.question for task in balanced(tasks)] == list("034152")


def test_an_epoch_has_every_task_once_and_the_next_has_another_order():
    steps = [Shuffled().choose(TASKS, 5, seed=0, step=step, draw=0) for step in range(12)]
    first, second = ([task.id for chosen in epoch for task in chosen] for epoch in (steps[:6], steps[6:]))
    assert first != second
    assert sorted(first) == sorted(second) == sorted(task.id for task in TASKS)


def test_tasks_with_one_input_come_in_runs():
    tasks = [Task("e", "train", str(n), {"image": n % 2}, None, "f") for n in range(7)]
    assert "".join(task.question for task in in_runs(tasks, 3)) == "0241356" and in_runs(tasks, 1) == tasks
