from random import Random

import pytest

from upturn.evaluation.choosing import evaluation_tasks, promotion_tasks
from upturn.evaluation.gate import rule
from upturn.records import Task
from upturn.settings import PromotionSettings


def outcomes(solved, count=100):
    tags = [["rare"] if n < 10 else ["common"] for n in range(count)]
    return {str(n): {"success": float(n in solved), "family": str(n), "tags": tags[n]} for n in range(count)}


@pytest.mark.parametrize(
    ("solved", "options", "passed", "reason"),
    [
        (range(80), {}, True, "gains +30.0%"),
        (range(50), {}, False, "not clearly better"),
        (range(52), {}, False, "not clearly better"),
        (range(20), {}, False, "is worse"),
        (range(1, 80), {}, True, "gains"),
        (range(1, 80), {"guarded_tags": ["common", "rare"]}, False, "loses 10.0% on the guarded tag rare"),
        (range(1, 80), {"guarded_tags": ["rare"], "tolerance": 0.1}, True, "gains"),
        (range(80), {"guarded_tags": ["absent"]}, False, "none has the guarded tag absent"),
    ],
)
def test_only_a_clear_gain_with_no_guarded_loss_passes(solved, options, passed, reason):
    ruling = rule(outcomes(solved), outcomes(range(50)), PromotionSettings(**options))
    assert ruling.passed == passed and reason in ruling.reason


def test_an_equally_good_policy_seldom_passes():
    rng = Random(0)

    def noisy():
        return outcomes({n for n in range(100) if rng.random() < n / 100})

    assert sum(rule(noisy(), noisy(), PromotionSettings()).passed for _ in range(1000)) <= 40


def test_tuning_and_promotion_share_no_family_and_keep_their_sides_as_tasks_are_added():
    tasks = [Task("e", "validation", f"q{n}", {}, 0, family=str(n // 2)) for n in range(400)]
    tuning, reserved = ({t.family for t in choose(tasks, None)} for choose in (evaluation_tasks, promotion_tasks))
    assert not tuning & reserved and len(tuning | reserved) == 200 and 80 < len(reserved) < 120
    assert {task.family for task in promotion_tasks(tasks[:100], None)} < reserved
