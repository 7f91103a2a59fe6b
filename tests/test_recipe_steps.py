"""Every built-in recipe, on the environment that it names and under the `smoke` preset."""

import math

import pytest

from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.loop import Loop
from upturn.project.params import parse_settings
from upturn.project.scaffold import params_text
from upturn.recipes import build_recipe, environment_of, read_recipe, recipe_names
from upturn.rollout.demonstrations import demonstrate
from upturn.tasks import spread
from upturn.training.checkpoints import save_checkpoint


def smoke(name, model):
    changes = {"env.name": read_recipe(name).env, "rl.recipe": name, "model.name": str(model), "model.lora_rank": 2}
    few = {"rl.tasks_per_step": 1, "rl.group_size": 2, "model.precision": "fp32"}
    # The tiny tokenizer takes several tokens for a word, so only the preset's limit on turns is kept.
    return parse_settings(params_text("smoke", changes | few | {"episode.max_tokens": 30_000}))


@pytest.mark.parametrize("name", recipe_names())
def test_its_teacher_fits_the_turns_and_earns_more_than_a_random_policy(name, model_folder, tmp_path):
    settings, assets = smoke(name, model_folder("llama")), tmp_path / "assets"
    environment, policy = environment_of(settings), Policy(settings.model)
    assets.mkdir()
    (found := environment.tasks(assets)).require_all_splits(name)
    tasks, agent = spread(found.split("train"), 4, "recipes"), build_recipe(settings.rl).agent
    renderer, roomy = Renderer(policy.tokenizer, "tags"), settings.episode.model_copy(update={"max_reply_tokens": 9999})
    taught, _ = demonstrate(environment, assets, tasks, renderer, agent, roomy, count=2, seed=0)

    save_checkpoint(tmp_path / "start", policy)
    brief = settings.model_copy(update={"episode": settings.episode.model_copy(update={"max_reply_tokens": 4})})
    loop = Loop(brief, tasks, assets, tmp_path / "start")
    try:
        groups = loop.collect()
        metrics = loop.update(groups, loop.score(groups)).metrics
        teachers = [score.reward for score in loop.score(taught).values()]
    finally:
        loop.runner.environment.close()
    assert metrics["tokens/unscored"] == 0 and math.isfinite(metrics["reward"])
    assert min(teachers) > metrics["reward"]
