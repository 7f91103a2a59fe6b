import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.envs.game.players import dealt, played
from tests.envs.promises import measure, taught
from tests.servers import chat_reply, serving
from tests.test_docs import example
from upturn.envs import build_environment
from upturn.envs.contract import check_contract
from upturn.envs.game import environment as wiring
from upturn.errors import InputError, Outage
from upturn.store.yaml import parse_yaml

COUNTING = "tests.envs.game.own_games:Counting"


def test_a_users_gymnasium_class_keeps_the_contract_and_has_a_teacher(libraries, tmp_path):
    environment, chance = build_environment({"name": "game", "source": COUNTING, "count": 8}), random.getstate()
    figures = measure(environment, environment.tasks(tmp_path).tasks, tmp_path, count=4, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0) and environment.has_teacher and random.getstate() == chance
    assert environment.source_files() == [] and "tests.envs.game.own_games" in environment.modules()


def test_the_manuals_examples_play(libraries, tmp_path):
    (libraries.modules / "counting.py").write_text(example("game.md", "# counting.py"))
    env = parse_yaml(example("game.md", "piles"), "")["env"]
    environment, tasks = dealt(tmp_path, [*env["game"], "counting:Count"], count=1, levels=["medium"])
    assert [asyncio.run(taught(environment.world(tmp_path), task))[1] for task in tasks] == [True] * 4
    environment, tasks = dealt(tmp_path, "counting:Count", count=30)
    assert not any(played(environment, task, tmp_path, "wait")[1].success for task in tasks)


def test_a_game_that_raises_hangs_or_dies_costs_a_move_and_goes_on(tmp_path):
    environment, tasks = dealt(tmp_path, COUNTING, count=1, move_seconds=1.0)
    try:
        (expected,), _ = played(environment, tasks[0], tmp_path, "up")
        seen, verdict = played(environment, tasks[0], tmp_path, "sideways", "hang", "exit", "up")
    finally:
        environment.close()
    assert "KeyError" in seen[0].text and seen[3] == expected and verdict.signals["illegal"] == 3


def test_episodes_side_by_side_draw_their_own_chance(libraries, tmp_path):
    environment, tasks = dealt(tmp_path, "2048-v0", count=2)

    def play(task):
        return played(environment, task, tmp_path, "up", "left", "down")

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(play, tasks * 2))
    assert together == [play(task) for task in tasks] * 2 and together[0] != together[1]


@pytest.mark.parametrize("game", ["GuessTheNumber-v0", "TowerOfHanoi-v0", "LightsOut-v0", "Taxi-v4"])
def test_the_teacher_wins_a_librarys_game_and_it_forks(game, libraries, tmp_path):
    environment, tasks = dealt(tmp_path, game, count=1)
    asyncio.run(check_contract(environment.world(tmp_path), tasks))
    assert asyncio.run(taught(environment.world(tmp_path), tasks[0]))[1]


def test_a_game_with_one_start_says_that_its_splits_share_it(libraries, tmp_path, caplog):
    found = build_environment({"name": "game", "source": "FrozenLake-v1", "count": 10}).tasks(tmp_path)
    assert len(found.tasks) == 10 and found.notes == {"starts of FrozenLake-v1, which all splits share": 1}
    assert "differ only in seeds" in caplog.text


def test_equal_starts_are_one_task(libraries, tmp_path, monkeypatch):
    monkeypatch.setattr(wiring, "FEW_STARTS", 3)
    _, tasks = dealt(tmp_path, {"use": COUNTING, "arguments": {"most": 3}}, count=20)
    assert len(tasks) == len({task.question for task in tasks}) == 3


def test_a_seed_whose_game_is_over_before_the_agent_moves_is_no_task(libraries, tmp_path):
    environment = build_environment(
        {"name": "game", "game": {"use": "Nim-v0", "arguments": {"piles": [2]}}, "count": 8}
    )
    found = environment.tasks(tmp_path)
    assert found.dropped["it is over before the agent's first move"]
    assert all(played(environment, task, tmp_path, "[0 1]")[1].signals["moves"] for task in found.tasks)


def test_a_game_that_a_model_forfeits_before_the_agent_moves_is_not_scored(libraries, tmp_path):
    with serving(lambda *_: chat_reply("I resign.")) as url:
        models = {"rival": {"use": "endpoint", "url": url, "model": "any"}}
        environment, tasks = dealt(tmp_path, "Battleship-v0", models, count=2, opponent_model="rival")
        with pytest.raises(Outage, match="before the agent's first move"):
            played(environment, next(task for task in tasks if "second" in task.tags), tmp_path)


def test_only_a_few_calls_wait_for_the_child_process_with_their_deadlines_running():
    games = "sokoban", ["sokoban", "fiction"], COUNTING
    assert [build_environment({"name": "game", "game": game}).calls_at_once for game in games] == [None, 2, 2]


def test_a_models_slips_do_not_hand_the_agent_the_game(libraries, tmp_path):
    with serving(lambda *_: chat_reply("I resign.")) as url:
        models = {"rival": {"use": "endpoint", "url": url, "model": "any"}}
        environment, tasks = dealt(tmp_path, "TicTacToe-v0", models, count=1, opponent_model="rival")
        free = [cell for cell in range(9) if f"in cell {cell}" not in tasks[0].question]
        _, verdict = played(environment, tasks[0], tmp_path, *map(str, free[:2]))
    assert not verdict.success and verdict.signals["opponent_errors"] >= 1


@pytest.mark.parametrize(
    ("game", "message"),
    [
        ("TicTacTo-v0", "did you mean TicTacToe-v0"),
        ("TwentyQuestions-v0", "OpenRouter"),
        ("Battleship-v0", "does not list its moves"),
        ("CartPole-v1", "shows no text"),
        ("tests.envs.game.own_games:Steering", "not Text or Discrete"),
        ("json:JSONDecoder", "not a subclass of gymnasium.Env"),
        ({"use": COUNTING, "arguments": {"least": 1}}, "cannot be started"),
    ],
)
def test_a_game_that_cannot_be_played_is_refused_with_the_cause(game, message, libraries):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "game", "game": game}).check()


def test_word_games_ask_for_their_lists_and_fetch_nothing(libraries):
    try:
        build_environment({"name": "game", "game": "Hangman-v0"}).check()
    except InputError as error:
        assert "python -m nltk.downloader" in str(error)
    with pytest.raises(BlockingIOError):
        libraries.proxy.accept()
