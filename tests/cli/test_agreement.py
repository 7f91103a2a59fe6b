import json

import pytest

from tests.groups import episode_with, task_named
from tests.project.helpers import run
from tests.servers import chat_reply, serving
from upturn.records import Group
from upturn.store.tables import write_groups

# For each task: its episodes' verdicts, and what the judge says of them.
JUDGED = [[(True, 9), (False, 8), (None, 0)], [(True, 3), (False, 3), (False, "no idea")]]


@pytest.fixture
def stored(tmp_path):
    for number, own in enumerate(JUDGED):  # Ids are the same in both folders, as in those of an evaluation.
        episodes = [
            episode_with(str(n), success=won, opening=({"role": "user", "content": str(grade)},))
            for n, (won, grade) in enumerate(own)
        ]
        write_groups(tmp_path / f"played/{number}", [Group(task_named(str(number)), tuple(episodes))])
    return tmp_path


def test_a_judge_is_held_against_the_verdicts(stored):
    def answer(path, body, headers):
        return chat_reply("SCORE: " + json.loads(body["messages"][1]["content"])["conversation"][0]["content"])

    with serving(answer) as url:
        judge = [
            "-S",
            f"models.j={{use: endpoint, url: '{url}', model: m}}",
            "-S",
            "rl.rewards.j={use: judge, model: j}",
        ]
        found = json.loads(run(stored, "upturn", "agreement", "played", *judge, "--json").stdout)
        shown = run(stored, "upturn", "agreement", "played", *judge, "--reward", "j").stdout
    expected = {"successes": 2, "failures": 2, "unscored": 1, "ranked_right": 0.625, "ranked_right_in_groups": 0.75}
    assert found["j"].items() >= expected.items() and found["j"]["mean_of_successes"] == pytest.approx(0.6)
    assert found["verdict"]["ranked_right"] == 1 and found["total"]["unscored"] == 1
    assert "and 1 were not" in shown and "in 75%" in shown and "verdict" not in shown


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["nowhere"], "no stored episodes"), (["played", "--reward", "verdikt"], "did you mean verdict")],
)
def test_what_cannot_be_checked_is_refused(stored, arguments, message):
    assert message in run(stored, "upturn", "agreement", *arguments, status=2).stderr
