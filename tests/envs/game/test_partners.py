import pytest

from tests.envs.game.players import dealt, played
from tests.envs.promises import measure
from tests.servers import chat_reply, serving
from upturn.envs.game.nim import Piles
from upturn.errors import Outage
from upturn.tools import BadCall, speech


def endpoint(url):
    return {"rival": {"use": "endpoint", "url": url, "model": "any"}}


@pytest.mark.parametrize("game", ["rock_paper_scissors", "prisoners_dilemma", "twenty_questions", "nim", "recall"])
def test_the_teacher_beats_the_script_and_idling_does_not(game, tmp_path):
    figures = measure(*dealt(tmp_path, game, count=3), tmp_path, count=9, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)


def test_in_nim_a_bad_move_loses_and_the_script_takes_a_win(tmp_path):
    environment, tasks = dealt(tmp_path, "nim", count=80, levels=["easy"])
    first, second = (task := tasks[0]).input["piles"]
    for moves, moved in {(f"a {first + 1}",): 1, ("c 1",): 1, ("a 0",): 1, (f"a {first}", f"b {second}"): 0}.items():
        seen, verdict = played(environment, task, tmp_path, *moves)
        assert (len(seen), verdict.success, verdict.signals["return"], verdict.signals["illegal"]) == (
            1,
            False,
            -1,
            moved,
        )
    assert len({task.family for task in tasks}) < len(tasks)  # The same piles in another order share a split.


def test_a_model_can_be_the_opponent_in_nim(tmp_path):
    with serving(lambda *_: chat_reply("I take b 1.")) as url:
        environment, tasks = dealt(tmp_path, "nim", endpoint(url), count=20, levels=["easy"], opponent_model="rival")
        task = next(task for task in tasks if min(task.input["piles"]) > 1)
        (seen,), verdict = played(environment, task, tmp_path, "a 1")
    assert seen.text == "a {}, b {}".format(*(size - 1 for size in task.input["piles"]))
    assert verdict.signals["opponent_errors"] == 0


def test_the_agent_is_not_blamed_when_a_game_fails_on_the_opponents_move(tmp_path, monkeypatch):
    def brittle(table, move, play=Piles.play):
        if table.is_waiting:
            raise BadCall("the game cannot take that move")
        return play(table, move)

    monkeypatch.setattr(Piles, "play", brittle)
    with serving(lambda *_: chat_reply("b 1")) as url:
        environment, tasks = dealt(tmp_path, "nim", endpoint(url), count=5, levels=["easy"], opponent_model="rival")
        with pytest.raises(Outage, match="opponent_model"):
            played(environment, tasks[0], tmp_path, "a 1")


def test_recall_asks_for_the_last_place_that_a_thing_was_moved_to(tmp_path):
    environment, tasks = dealt(tmp_path, {"use": "recall", "messages": 12}, count=3, levels=["easy"])
    for task in tasks:
        *told, asked = (seen.text for seen in played(environment, task, tmp_path, *["next"] * 13)[0])
        places = [text.partition(".")[0].split()[-1] for text in told if text.split()[1] == asked.split()[-1][:-1]]
        for place in set(places):
            assert played(environment, task, tmp_path, *["next"] * 13, place)[1].success == (place == places[-1])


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
