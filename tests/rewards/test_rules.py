from dataclasses import replace

import pytest

from tests.groups import episode_with, task_named
from upturn.errors import UpturnError
from upturn.parts import build_part
from upturn.records import Group, Stop, Verdict
from upturn.rewards import Reward, score

TASK = task_named("t")


def values(spec, *episodes, task=TASK):
    return list(build_part(Reward, spec, "").of_groups([Group(task, episodes)]).values())


def saying(name, *texts, success=True):
    episode = episode_with(name, len(texts), success=success)
    turns = (replace(t, message={"content": text}) for t, text in zip(episode.turns, texts, strict=True))
    return replace(episode, turns=tuple(turns))


def test_a_gate_opens_at_its_threshold_and_stays_unscored_where_nobody_knows():
    gate = {"use": "gate", "when": {"use": "signal", "name": "x"}, "at_least": 0.5, "then": "tool_turns"}
    episodes = [episode_with(str(x), 2, verdict=Verdict(False, {"x": x})) for x in (0.4, 0.5)]
    assert values(gate, *episodes, episode_with("broken", success=None)) == [0, [1, 0], None]


def test_a_failed_call_is_no_tool_turn():
    episode = episode_with("e", 3, signals=[{"tool_error": 1}, {}, {}], stop=Stop.TURN_LIMIT)
    assert values({"use": "tool_turns"}, episode) == [[0, 1, 1]]


def test_length_costs_nothing_at_first_and_never_more_than_one():
    episodes = [episode_with(str(size), sizes=[size]) for size in (16, 17, 20, 99)]
    assert values({"use": "length_cost", "free": 16, "span": 4}, *episodes) == [0, -0.25, -1, -1]


def test_only_the_second_of_two_equal_turns_is_a_repeat():
    assert values({"use": "repeat_cost"}, saying("e", "Go left", "go  left", "Go right")) == [[0, -1, 0]]


def test_mending_an_answer_gains_what_spoiling_one_loses_and_stalling_is_no_way_out():
    def attempts(*rights):
        return episode_with(
            str(rights), len(rights), signals=[{} if r is None else {"attempt": 1, "right": r} for r in rights]
        )

    found = values({"use": "improvement"}, attempts(0, 1), attempts(1, 0), attempts(1, 1), attempts(1, None))
    assert found == [[0, 11], [1, -10], [1, 1], [1, -10]]


def test_the_shortest_success_sets_the_mark():
    episodes = [episode_with(str(n), n, success=won) for n, won in ((1, False), (2, True), (8, True), (3, None))]
    assert values({"use": "shortest_success"}, *episodes) == [0, 1, 0.25, None]


def test_an_episode_that_another_reward_leaves_unscored_sets_no_mark():
    episodes = (episode_with("short", 1), episode_with("long", 2, verdict=Verdict(True, {"x": 0})))
    specs = {"a": {"use": "shortest_success"}, "b": {"use": "signal", "name": "x"}}
    scores = score([Group(TASK, episodes)], {name: build_part(Reward, spec, "") for name, spec in specs.items()})
    assert (scores["short"].reward, scores["long"].reward) == (None, 1)


def test_a_failure_earns_for_resembling_a_success():
    episodes = saying("won", "a b c"), saying("near", "a b d", success=False), saying("far", "x y", success=False)
    assert values({"use": "resemblance"}, *episodes) == [0, 0.5, 0]
    assert values({"use": "resemblance"}, *episodes[1:]) == [0, 0]


@pytest.mark.parametrize(
    ("tags", "turns", "success", "earned"),
    [
        ((), 2, False, 1),
        ((), 3, True, 0),
        (("join",), 3, True, 1),
        (("join", "group"), 9, True, 1),
        (("join", "group"), 2, False, 0),
        (("join", "group"), 10, True, 0),
    ],
)
def test_the_budget_of_turns_grows_with_the_difficulty(tags, turns, success, earned):
    episode = episode_with("e", turns, success=success)
    assert values({"use": "turn_budget"}, episode, task=task_named("t", tags=tags)) == [earned]


def test_progress_is_the_change_in_a_level():
    episode = episode_with("e", 3, signals=[{"x": 0.5}, {"x": 0.25}, {"x": 1}])
    assert values({"use": "progress", "of": {"use": "turn_signal", "name": "x"}}, episode) == [[0.5, -0.25, 0.75]]
    with pytest.raises(UpturnError, match="scores each turn"):
        values({"use": "progress", "of": "verdict"}, episode)


def test_a_reward_with_the_wrong_number_of_turns_is_refused():
    class Short(Reward):
        def __call__(self, task, episode):
            return [1.0]

    with pytest.raises(UpturnError, match=r"rl\.rewards\.own gave 1 scores for 2 turns"):
        score([Group(TASK, (episode_with("e", 2),))], {"own": Short()})
