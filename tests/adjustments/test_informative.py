from tests.groups import by_token, credited_as
from upturn.adjustments.informative import Informative


def test_turn_credit_is_not_scaled_up_where_no_groups_rewards_differ():
    groups = Informative()([credited_as([[1, -1], [-1, 1]])] * 3)
    assert [by_token(group) for group in groups] == [[1, -1, -1, 1]] * 3
