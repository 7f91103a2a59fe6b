from dataclasses import replace
from itertools import combinations, product
from statistics import fmean

import pytest

from tests.doubles import TASK, episode_of, turn_of
from upturn.evaluation.briefs import briefs_of
from upturn.evaluation.samples import majority, sample_figures, success_by_turns
from upturn.records import Group, Verdict


def group(*episodes):
    """Each episode is (success, turns)."""
    made = [episode_of("e", [turn_of("t", [1], [2])] * turns, success=won) for won, turns in episodes]
    return briefs_of([Group(TASK, tuple(made))])[0]


def test_pass_rates_equal_an_enumeration():
    patterns = list(product([False, True], repeat=6))[::5]
    figures = sample_figures([group(*((won, 1) for won in pattern)) for pattern in patterns])
    for k in (1, 2, 4, 6):
        for name, rule in (("at", any), ("all", all)):
            expected = fmean(fmean(map(rule, combinations(pattern, k))) for pattern in patterns)
            assert figures[f"pass_{name}_{k}"] == pytest.approx(expected)
    assert "majority" not in figures


@pytest.mark.parametrize(("answers", "chance"), [("rrw", 1), ("rww", 0), ("rwv", 1 / 3), ("r--", 1), ("--", 0)])
def test_the_commonest_answer_wins_and_ties_are_shared(answers, chance):
    verdicts = [Verdict(answer == "r", answer=None if answer == "-" else answer) for answer in answers]
    assert majority(verdicts) == pytest.approx(chance)
    voted = Group(TASK, tuple(replace(episode_of("e"), verdict=verdict) for verdict in verdicts))
    assert sample_figures(briefs_of([voted])).get("majority", 0) == pytest.approx(chance)


def test_success_against_the_budget_of_turns():
    groups = [group((True, 1), (True, 3)), group((False, 1), (True, 2), (None, 4))]
    assert success_by_turns(groups) == {"1": 0.25, "2": 0.5, "3": 0.75}
    assert sample_figures(groups)["fewest_turns"] == 0.5
