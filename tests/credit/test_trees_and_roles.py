"""Worked by hand from each method's definition."""

from dataclasses import replace
from math import exp

import pytest

from tests.doubles import TASK, episode_of, turn_of
from tests.groups import by_token, group_of, near
from upturn.credit.backed_up import BackedUp
from upturn.credit.discounted import Discounted
from upturn.credit.each_role import EachRole
from upturn.credit.node_values import NodeValues
from upturn.credit.prefix_and_tail import PrefixAndTail
from upturn.credit.running_baseline import RunningBaseline
from upturn.credit.stepwise import Stepwise
from upturn.credit.windows import Windows
from upturn.credit.within_trees import WithinTrees
from upturn.records import Group
from upturn.scores import Score, ScoredGroup

Z = 0.5**0.5


def tree(paths, surprises=(), marked="", roles=None, given=""):
    """A path is a string of turns, one letter each, with its reward or one for each turn. Equal letters are shared."""
    episodes, scores = [], {}
    for path, reward in paths.items():
        turns = [
            replace(
                turn_of(letter, [1], [2], [-dict(surprises).get(letter, 1.0)]),
                signals={"mark": float(letter in marked)},
                role=(roles or {}).get(letter, "agent"),
                given=letter in given,
            )
            for letter in path
        ]
        root = next(other for other in paths if other[0] == path[0])
        total, by_turn = (sum(reward), {"r": tuple(reward)}) if isinstance(reward, list) else (reward, {})
        episodes.append(replace(episode_of(path, turns, total > 0), root="" if root == path else root))
        scores[path] = Score({"r": total}, total, by_turn)
    return ScoredGroup.of(Group(TASK, tuple(episodes)), scores, {"r": 1.0})


def rows(credit, group):
    return {name: pytest.approx(list(row), abs=1e-4) for name, row in credit.assign(group).by_episode.items()}


def test_tree_grpo_adds_the_z_scores_within_and_across_trees():
    across = [0.5, -1.5, 0.5, 0.5]
    found = by_token(WithinTrees()(tree({"ab": 1, "ac": 0, "de": 1, "df": 1})))
    assert found == near(*([within + own] * 2 for within, own in zip([Z, -Z, 0, 0], across, strict=True)))


def test_at2po_weights_children_by_the_softmax_of_their_surprise():
    high, low = 2 / 3**0.5, -1 / 3**0.5
    inner = (exp(2) * high + exp(1) * low) / (exp(2) + exp(1))
    found = rows(NodeValues(), tree({"ab": 1, "ac": 0, "d": 0}, surprises={"b": 2.0}))
    assert found == {"ab": [inner, high], "ac": [inner, low], "d": [low]}


def test_branpo_trains_a_prefix_once_and_masks_a_redundant_step():
    high, low = 0.4 / 0.3**0.5, -0.6 / 0.3**0.5
    found = rows(PrefixAndTail(), tree({"ab": 1, "ac": 0, "de": 1, "dfg": 1, "hi": 0}))
    assert found == {"ab": [0, high], "ac": [None, low], "de": [1, high], "dfg": [None, 0, high], "hi": [-1, low]}


def test_murphy_passes_the_best_child_up_and_prunes_groups_that_agree():
    group = tree({"ab": 1, "ac": 0, "de": 0, "df": 0}, marked="ad")
    assert rows(BackedUp(closed_by="mark"), group) == {"ab": [Z, Z], "ac": [None, -Z], "de": [-Z, 0], "df": [None, 0]}
    assert rows(BackedUp(closed_by="mark", keep=0.5), group)["de"] == [-Z, None]


def test_a_node_with_no_sibling_does_not_count_among_the_groups_that_are_kept():
    group = tree({"ab": 1, "ac": 0, "de": 0, "df": 0, "gh": 0, "ij": 0}, marked="adgi")
    assert rows(BackedUp(closed_by="mark", keep=0.5), group)["df"] == [None, None]


def test_magrpo_adds_the_discounted_mean_of_the_children_for_both_agents():
    group = tree({"abcd": [0, 1, 0, 2], "abef": [0, 1, 0, 0], "gh": [0, 0.5]}, marked="bh")
    found = rows(BackedUp(closed_by="mark", rule="mean", discount=0.9, normalise="mean"), group)
    assert found == {"abcd": [0.7, 0.7, 1, 1], "abef": [None, None, -1, -1], "gh": [-0.7, -0.7]}


def test_dr_mas_counts_an_episode_once_for_each_turn_of_the_role():
    group = tree({"abc": 1, "de": 0, "f": 0}, roles=dict.fromkeys("be", "checker"))
    own = 3**0.5 / 2
    assert rows(EachRole(estimator=Discounted(discount=1.0)), group) == {
        "abc": [own, Z, own],
        "de": [-own, -Z],
        "f": [-own],
    }


def test_spiral_keeps_a_baseline_for_each_seat_and_game():
    credit, group = EachRole(estimator=RunningBaseline()), tree({"abc": [0, -1, 1]}, roles={"b": "partner"})
    assert rows(credit, group) == {"abc": [1, -1, 1]}
    credit.observe([group])
    (other := EachRole(estimator=RunningBaseline())).restore(credit.state())
    assert rows(other, group) == {"abc": [0.95, -0.95, 0.95]}
    assert rows(other, replace(group, task=replace(TASK, tags=("other",)))) == {"abc": [1, -1, 1]}


def test_mr_search_adds_the_later_attempts_advantages():
    group = group_of([[1, 0, 1], [0, 0, 0]], signals=[[{"attempt": 1.0}] * 3] * 2)
    assert by_token(Windows(closed_by="attempt", discount=1.0)(group)) == near([2, 1, 1], [-2, -1, -1])


def test_ui_s1_cuts_the_return_at_a_departure():
    group = group_of([[0.4, 1], [0.3, 0.4]], signals=[[{"departed": 1.0}, {}], [{}, {}]])
    assert by_token(Stepwise(cut_by="departed")(group)) == near([Z - Z, Z + Z], [-Z + Z, -Z - Z])


def test_a_given_turn_leaves_its_episode_and_its_reward_stays():
    group = tree({"abcd": [1, 2, 4, 8], "e": [16]}, given="ace")
    assert [[turn.id for turn in episode.turns] for episode in group.episodes] == [["b", "d"], []]
    assert group.turn_rewards() == [[7, 8], []] and group.rewards == (15, 16)
    assert len(group.whole(group.episodes[0]).turns) == 4
