import pytest

from tests.doubles import episode_of
from upturn.evaluation.results import results
from upturn.records import Group, Stop, Task


def groups(*outcomes):
    def episode(success):
        return episode_of("e", success=success, stop=Stop.INFRASTRUCTURE_ERROR if success is None else Stop.DONE)

    tasks = [Task("e", "test", str(n), {}, 0, str(n), ("join",) if n < 2 else ()) for n in range(len(outcomes))]
    return [Group(task, tuple(map(episode, own))) for task, own in zip(tasks, outcomes, strict=True)]


def test_outages_are_stated_and_leave_the_denominator():
    found = results({"sft": groups([False], [True], [False], [None]), "rl": groups([True], [True], [None], [False])})
    rl = found["rl"]
    assert (rl["success"], rl["tasks"], rl["unscored_tasks"]) == (pytest.approx(2 / 3), 3, 1)
    assert rl["stops"] == {"done": 3, "turn_limit": 0, "token_limit": 0, "infrastructure_error": 1}
    assert (rl["tags"]["join"]["success"], found["sft"]["tags"]["join"]["success"]) == (1, 0.5)
    assert (found["rl_vs_sft"]["delta"], found["rl_vs_sft"]["tasks"]) == (0.5, 2)


def test_several_samples_give_pass_rates():
    found = results({"rl": groups([True, False], [True, True], [False, False], [True, False])})["rl"]
    assert (found["success"], found["pass_at_2"], found["pass_all_2"], found["tasks"]) == (0.5, 0.75, 0.25, 4)
