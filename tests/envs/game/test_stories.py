import json
import zipfile
from random import Random

import pytest

from tests.envs.game.players import dealt, played
from tests.envs.promises import measure
from tests.servers import chat_reply, serving
from upturn.envs import build_environment
from upturn.envs.game.stories.ideas import describe
from upturn.errors import InputError

pytestmark = pytest.mark.usefixtures("libraries")


def test_generated_games_keep_the_contract_and_a_seed_repeats_its_game(tmp_path):
    environment, tasks = dealt(tmp_path, "textworld", count=1)
    figures = measure(environment, tasks, tmp_path, count=2, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)
    assert dealt(tmp_path / "again", "textworld", count=1, levels=["hard"])[1] == tasks[-1:]


def test_games_of_one_idea_share_a_split_and_name_their_skills(tmp_path, monkeypatch):
    monkeypatch.setattr("upturn.envs.game.stories.fiction.IDEAS", ["making tea", "going fishing"])
    _, tasks = dealt(tmp_path, "fiction", count=2)
    assert len(tasks) == 6 and len({task.family for task in tasks}) == 2
    assert {"hard", "unlock", "navigate"} <= set(tasks[2].tags) and "unlock" not in tasks[0].tags


def test_a_models_game_is_kept_only_if_its_steps_win(tmp_path):
    good = describe("going fishing", "easy", Random(0))
    drafts = [good, good | {"steps": good["steps"][1:]}, good | {"start": "moon"}]
    replies = iter([*(f"Here it is: {json.dumps(draft)}" for draft in drafts), "No."])
    with serving(lambda *_: chat_reply(next(replies))) as url:
        options = {"game": {"use": "fiction", "ideas": ["angling"]}, "author": "big", "count": 4, "levels": ["easy"]}
        environment = build_environment(
            {"name": "game", **options}, {"big": {"use": "endpoint", "url": url, "model": "any"}}
        )
        found = environment.tasks(tmp_path)
    assert found.dropped == {"a step cannot be taken": 1, "the description is malformed": 2}
    assert played(environment, found.tasks[0], tmp_path, *good["steps"])[1].success


def test_a_users_game_is_read_as_windows_saves_it_and_played_without_the_file(tmp_path):
    _, (made,) = dealt(tmp_path, "textworld", count=1, levels=["easy"])
    with zipfile.ZipFile(tmp_path / "textworld.zip") as archive:
        game = json.loads(archive.read(f"{made.input['story']}.json"))
    (path := tmp_path / "Mine.JSON").write_text(json.dumps(game, indent=1), encoding="utf-16", newline="\r\n")
    environment = build_environment({"name": "game", "source": str(path)})
    (task,) = environment.tasks(assets := tmp_path / "assets").tasks
    path.unlink()
    _, verdict = played(environment, task, assets, "save", "script", task.reference)
    assert task.question == made.question and verdict.success and verdict.signals["illegal"] == 2


def test_a_compiled_game_tells_its_own_story_and_its_interpreter_writes_no_file(tmp_path):
    import textworld

    options = textworld.GameOptions()
    options.seeds, options.path, options.kb = (
        1,
        str(tmp_path / "games" / "a.z8"),
        textworld.generator.KnowledgeBase.default(),
    )
    textworld.make(options)
    environment = build_environment({"name": "game", "source": str(tmp_path / "games")})
    (task,) = environment.tasks(tmp_path).tasks
    seen, verdict = played(environment, task, tmp_path, "save", "look. script", task.reference)
    assert [step.text[:5] for step in seen[:2]] == ["Error"] * 2 and "The End" in seen[2].text and verdict.success


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{"question": 1}', "a.json: TextWorld cannot play"),
        ("a.json", "{\n oops", "a.json, line 2"),
        ("a.z8", "story", "a.json must lie beside it"),
        ("a.txt", "story", "no TextWorld game"),
    ],
)
def test_a_file_that_is_no_game_is_named(name, text, message, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        build_environment({"name": "game", "source": str(tmp_path / name)}).tasks(tmp_path / "assets")
