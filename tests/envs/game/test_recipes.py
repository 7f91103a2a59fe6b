import asyncio

import pytest

from tests.envs.promises import taught
from upturn.project.scaffold import params_text
from upturn.recipes import environment_of, read_recipe, recipe_names
from upturn.settings import Settings
from upturn.store.yaml import parse_yaml


@pytest.mark.parametrize("name", [name for name in recipe_names() if read_recipe(name).env == "game"])
def test_the_teacher_wins_each_game_of_a_recipe_within_the_smoke_presets_turns(name, libraries, tmp_path):
    values = parse_yaml(params_text("smoke", {"env.name": "game", "rl.recipe": name, "env.count": 1}), "params")
    settings = Settings.read(values)
    environment = environment_of(settings)
    last = {task.tags[0]: task for task in environment.tasks(tmp_path).tasks}
    for task in last.values():
        attempt, won = asyncio.run(taught(environment.world(tmp_path), task))
        assert won and len(attempt.history) <= settings.episode.max_turns, task.tags
    assert set(environment.shares) in (set(), last.keys())
