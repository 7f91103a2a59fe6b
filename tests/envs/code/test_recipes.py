import asyncio

import pytest

from tests.envs.promises import taught
from upturn.project.scaffold import preset_settings
from upturn.recipes import build_recipe, environment_of, read_recipe, recipe_names

RECIPES = [name for name in recipe_names() if read_recipe(name).env == "code"]


@pytest.mark.parametrize("recipe", ["grpo_shaped", *RECIPES])
def test_the_teacher_plays_each_recipe_within_the_smoke_preset(tmp_path, recipe):
    settings = preset_settings("smoke", {"env.name": "code", "rl.recipe": recipe, "env.count": 40})
    environment = environment_of(settings)
    found = environment.tasks(tmp_path)
    found.require_all_splits("env")
    attempt, won = asyncio.run(taught(environment.world(tmp_path), found.tasks[0]))
    assert won and len(attempt.calls) <= settings.episode.max_turns
    assert not any(seen.signals.get("malformed") for _, seen in attempt.history)
    assert all(reward.signals <= environment.known_signals() for reward in build_recipe(settings.rl).rewards.values())
