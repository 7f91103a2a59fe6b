import gymnasium
import pytest

from tests.envs.game.players import best_script_share, dealt, played
from tests.envs.promises import assert_keeps_promises
from upturn.envs import build_environment
from upturn.envs.game import frozen_lake
from upturn.envs.game.game import TRIED_SEEDS
from upturn.envs.game.grids import shape_of
from upturn.envs.game.options import GameOptions
from upturn.envs.game.sokoban import Warehouse
from upturn.errors import InputError
from upturn.evaluation.grading import grade
from upturn.tools import speech


@pytest.fixture(scope="module")
def lake(tmp_path_factory):
    environment = build_environment({"name": "game"})
    return environment, environment.tasks(tmp_path_factory.mktemp("lake")).tasks


def test_the_default_keeps_its_promises_against_every_script(lake, tmp_path):
    environment, tasks = lake
    assert_keeps_promises(environment, tasks, tmp_path, count=40, constants=1)
    assert len({task.family for task in tasks}) >= 1000
    for chosen in (tasks, [task for task in tasks if task.split == "test"]):
        assert 0 < best_script_share(environment, chosen, tmp_path) <= 0.1


def test_no_test_board_is_a_training_board_however_it_is_turned_or_wherever_the_player_stands(lake):
    shapes = {"train": set(), "validation": set(), "test": set()}
    for task in lake[1]:
        shapes[task.split].add(tuple(shape_of(task.input["rows"])))
    assert all(shapes.values()) and len(set.union(*shapes.values())) == sum(map(len, shapes.values()))
    assert shape_of(["PO", "_G"]) == shape_of(["G_", "OP"]) == shape_of(["_P", "OG"]) != shape_of(["PG", "O_"])


def test_more_seeds_only_add_tasks_and_another_seed_deals_others(lake, tmp_path):
    assert dealt(tmp_path, "frozen_lake", count=5)[1] == lake[1][:15]
    assert not {t.question for t in dealt(tmp_path, "frozen_lake", count=5, seed=1)[1]} & {
        t.question for t in lake[1][:15]
    }


def test_the_lakes_references_win_on_gymnasiums_lake(lake):
    for task in lake[1][:30]:
        theirs = gymnasium.make(
            "FrozenLake-v1",
            desc=[row.translate(str.maketrans("P_O", "SFH")) for row in task.input["rows"]],
            is_slippery=False,
        )
        theirs.reset(seed=0)
        steps = [theirs.step(["left", "down", "right", "up"].index(way)) for way in task.reference.split(" || ")]
        assert [reward for _, reward, *_ in steps] == [0] * (len(steps) - 1) + [1]


def test_written_answers_are_graded_however_the_moves_are_separated(lake, tmp_path):
    environment, tasks = lake[0], lake[1][:6]
    answers = [(task, task.reference.replace(" || ", mark).upper()) for task in tasks for mark in (", ", " ", "||")]
    assert grade(environment, tmp_path, answers)["correct"] == 18
    assert grade(environment, tmp_path, [(task, task.reference.rpartition("||")[0]) for task in tasks])["correct"] == 0


def test_partial_credit_grows_along_the_way(lake, tmp_path):
    task = next(task for task in lake[1] if "medium" in task.tags)
    moves = task.reference.split(" || ")
    verdicts = [played(lake[0], task, tmp_path, *moves[:made])[1] for made in range(5)]
    assert [verdict.signals["partial"] for verdict in verdicts] == [0, 0.25, 0.5, 0.75, 1]


def test_words_and_bad_moves_use_up_the_moves(lake, tmp_path):
    task = next(task for task in lake[1] if "medium" in task.tags)
    seen, verdict = played(lake[0], task, tmp_path, speech("up"), "jump", "", "up" * 5000, "up")
    assert [step.done for step in seen] == [False, False, False, True] and seen[0].signals["malformed"]
    assert all(step.text.startswith("Error") for step in seen)
    assert (verdict.success, verdict.signals["illegal"], verdict.signals["partial"]) == (False, 4, 0)


def test_slippery_ice_is_the_same_for_every_player(tmp_path):
    environment, tasks = dealt(tmp_path, {"use": "frozen_lake", "slip": 0.5}, count=4)
    runs = [[played(environment, task, tmp_path, task.reference) for task in tasks] for _ in range(2)]
    assert runs[0] == runs[1] and not all(verdict.success for _, verdict in runs[0])
    assert any("You slid" in seen[0].text for seen, _ in runs[0])


def test_sokoban_pushes_one_box_at_a_time_and_pays_as_ragen_does():
    table = Warehouse(["#######", "#PXO__#", "#_XXOO#", *["#######"] * 4], 9, GameOptions(view="grid"))
    views = [table.play(way) for way in ("down", "right", "up", "right", "right")]
    assert views[1].text == views[0].text and views[3].text.split("\n")[1] == "#_P*__#"
    assert [view.reward for view in views] == pytest.approx([-0.1, -0.1, -0.1, 0.9, -1.1])
    assert Warehouse(["#####", "#PXO#", "#####"], 1, GameOptions()).play("right").reward == pytest.approx(10.9)


def test_sokoban_is_harder_by_level_and_no_script_wins_it(tmp_path):
    environment, tasks = dealt(tmp_path, "sokoban", count=25)
    lengths = {level: {t.input["shortest"] for t in tasks if level in t.tags} for level in environment.levels}
    assert lengths["easy"] <= {3, 4} and lengths["medium"] <= {5, 6} and lengths["hard"] == {7, 8}
    assert grade(environment, tmp_path, [(task, task.reference) for task in tasks[:12]])["correct"] == 12
    assert best_script_share(environment, tasks[:60], tmp_path) <= 0.1


def test_a_level_that_no_board_fits_is_soon_given_up_and_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(frozen_lake, "MAX_DRAWS", 30)
    levels, deal = [], frozen_lake.FrozenLake.deal
    monkeypatch.setattr(frozen_lake.FrozenLake, "deal", lambda *given: levels.append(given[1]) or deal(*given))
    found = build_environment({"name": "game", "game": {"use": "frozen_lake", "holes": 0}, "count": 50}).tasks(tmp_path)
    assert (levels.count("easy"), levels.count("hard")) == (50, TRIED_SEEDS)
    assert found.dropped["no board fits the level"] >= 50


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"game": "sokobon"}, "did you mean sokoban"),
        ({"game": {"use": "sokoban", "size": 99}}, "game.sokoban.size is 99"),
        ({"game": {"use": "fiction", "stretch": 1}}, "stretch"),
        ({"game": []}, "takes ids and maps"),
        ({"game": ["sokoban", "sokoban"]}, "twice"),
        ({"source": "sokoban", "game": "fiction"}, "game names another"),
        ({"source": "no/such/folder"}, "no/such/folder"),
        ({"game": {"use": "frozen_lake", "size": 3, "stretch": 30}}, "no board fits"),
    ],
)
def test_bad_options_are_named(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "game", "count": 1, **options}).tasks(tmp_path)
