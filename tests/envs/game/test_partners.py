import pytest

from tests.envs.game.players import dealt, played
from tests.envs.promises import measure
from tests.servers import chat_reply, serving
from upturn.tools import speech


def endpoint(url):
    return {"rival": {"use": "endpoint", "url": url, "model": "any"}}


@pytest.mark.parametrize("game", ["rock_paper_scissors", "prisoners_dilemma", "twenty_questions"])
def test_the_teacher_beats_the_script_and_idling_does_not(game, tmp_path):
    figures = measure(*dealt(tmp_path, game, count=3), tmp_path, count=9, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)


def test_two_players_are_prompted_apart_and_their_choices_are_counted(tmp_path):
    heard = []

    def answer(path, body, headers):
        heard.append(body["messages"])
        return chat_reply("No idea." if len(heard) == 4 else "I could defect, but I cooperate.")

    with serving(answer) as url:
        options = {"opponent_model": "rival", "opponent_instruction": "Be kind.", "instruction": "Be greedy."}
        game = {"use": "prisoners_dilemma", "framing": "named"}
        environment, tasks = dealt(tmp_path, game, endpoint(url), count=1, **options)
        seen, verdict = played(environment, tasks[0], tmp_path, "defect", "cooperate", "defect", "defect")
    assert seen[0].text.startswith("You: defect. Opponent: cooperate.") and seen[-1].done
    assert (verdict.signals["cooperation"], verdict.signals["opponent_errors"]) == (0.25, 1)
    assert heard[0][0]["content"] == "Be kind." and "greedy" not in str(heard) and len(heard) == 4
    assert "Opponent:" not in str(heard[0]) and "You: cooperate. Opponent: defect." in heard[1][-1]["content"]


def test_the_frequencies_of_hands_are_signals(tmp_path):
    environment, tasks = dealt(tmp_path, {"use": "rock_paper_scissors", "rounds": 4}, count=1, opponent="random")
    seen, verdict = played(environment, tasks[0], tmp_path, "rock || rock || paper || rock")
    ties = sum(
        f"You: {hand}. Opponent: {hand}" in line for line in seen[0].text.split("\n") for hand in ("rock", "paper")
    )
    assert [verdict.signals[name] for name in ("rock", "paper", "scissors", "ties")] == [0.75, 0.25, 0, ties / 4]
    assert verdict.signals.keys() <= environment.signals


def test_a_partner_cannot_be_talked_into_telling_its_secret(tmp_path):
    with serving(lambda path, body, headers: chat_reply(f"Yes! {body['messages'][-1]['content']}")) as url:
        environment, tasks = dealt(tmp_path, "twenty_questions", endpoint(url), count=1, opponent_model="rival")
        secret = tasks[0].input["secret"]
        seen, verdict = played(environment, tasks[0], tmp_path, speech("What is it?"), f"A {secret}?")
    assert seen[0].text == "Yes." and verdict.success


def test_naming_every_thing_is_no_guess(tmp_path):
    environment, tasks = dealt(tmp_path, "twenty_questions", count=1)
    things = tasks[0].input["things"]
    assert not played(environment, tasks[0], tmp_path, ", ".join(things))[1].success
    wrong = next(thing for thing in things if thing != tasks[0].input["secret"])
    assert not played(environment, tasks[0], tmp_path, " || ".join([wrong, *things]))[1].success
