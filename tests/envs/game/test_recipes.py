import asyncio

import pytest

from tests.envs.game.players import dealt, played
from tests.envs.promises import taught
from upturn.project.scaffold import params_text
from upturn.recipes import environment_of, read_recipe, recipe_names
from upturn.rewards.signal import Signal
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


def test_in_the_sokoban_recipe_a_refused_move_costs_as_much_as_a_real_one(tmp_path):
    environment, (task,) = dealt(tmp_path, "sokoban", count=1, levels=["easy"])
    rewards = [reward for reward in read_recipe("sokoban").rewards.values() if isinstance(reward, Signal)]
    verdicts = [played(environment, task, tmp_path, move)[1] for move in ("jump", task.reference.split(" || ")[0])]
    refused, real = (sum(reward.weight * verdict.signals[reward.name] for reward in rewards) for verdict in verdicts)
    assert refused <= real
