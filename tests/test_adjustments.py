from math import exp

from tests.groups import by_token, credited_as, near, task_named
from upturn.adjustments.confidence import Confidence
from upturn.adjustments.informative import Informative
from upturn.adjustments.per_turn import PerTurn
from upturn.adjustments.whiten import Whiten
from upturn.estimates import z_scores


def test_each_environment_can_be_whitened_apart():
    groups = [credited_as(values, task=task_named(env, env=env)) for env, values in (("a", [9, -9]), ("b", [1, 0]))]
    assert [by_token(group) for group in Whiten(by="env")(groups)] == [near([0.7071, -0.7071])] * 2
    assert [value for group in Whiten()(groups) for value in by_token(group)] == near(z_scores([9, -9, 1, 0]))


def test_whitening_blows_no_rounding_noise_up_and_leaves_one_token_alone():
    assert by_token(*Whiten()([credited_as([0.3, 0.1 + 0.2])])) == [0, 0]
    assert by_token(*Whiten()([credited_as([0.3])])) == [0.3]


def test_sure_turns_get_more_and_no_sign_changes():
    def weighed(entropies):
        return by_token(*Confidence()([credited_as([[2, -1]], columns={"token_entropies": [entropies]})]))

    mean = (1 + exp(-1)) / 2
    assert weighed([0.5, 3.0]) == near([2 / mean, -exp(-1) / mean])
    assert weighed([0.5, 0.59]) == [2, -1]


def test_the_turns_of_a_group_sum_to_zero_whatever_their_number():
    assert by_token(*PerTurn()([credited_as([[1, 1, 1, 1], [-1]])])) == [0.25] * 4 + [-1]


def test_groups_with_no_signal_are_made_up_for():
    groups = Informative()([credited_as([1, -1]), credited_as([0, 0]), credited_as([0, 0])])
    assert [by_token(group) for group in groups] == [[3, -3], [0, 0], [0, 0]]
    assert by_token(*Informative()([credited_as([0, 0])])) == [0, 0]
