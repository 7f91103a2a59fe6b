import pytest

from upturn.settings import HealthSettings
from upturn.training.health import symptoms

WELL = {"success": 0.5, "reward": 0.5, "reward_std": 0.4, "entropy": 0.8, "informative_share": 0.6, "tokens/trained": 9}


@pytest.mark.parametrize(
    ("later", "found", "advice"),
    [
        ({"entropy": 0.2, "reward_std": 0.1}, [], ""),
        ({"entropy": 0.01}, ["entropy_collapse"], "raise rl.temperature"),
        ({"reward_std": 0.01}, ["reward_collapse"], "echo trap"),
        ({"tokens/trained": 0}, ["no_signal"], "see rl.select"),
        ({"informative_share": 0, "success": 0}, ["no_signal"], "raise sft.demonstrations"),
        ({"informative_share": 0, "success": 1, "entropy": 0.01, "reward_std": 0}, ["no_signal"], "harder"),
    ],
)
def test_each_symptom_has_its_own_advice_and_mastery_is_no_collapse(later, found, advice):
    seen = symptoms([WELL] * 5 + [WELL | later] * 5, HealthSettings())
    assert list(seen) == found and advice in "".join(seen.values())


def test_one_bad_step_is_no_symptom():
    assert symptoms([WELL] * 9 + [dict.fromkeys(WELL, 0.0)], HealthSettings()) == {}
