"""Loops for any recipe, with a tiny model and three tasks of its environment."""

import json
from contextlib import closing

from tests.clumsy import clumsily, step
from upturn.annotators import SIDE_MODELS
from upturn.credit import credited_episodes, per_token
from upturn.engines.locating import sees
from upturn.engines.policy import Policy
from upturn.loop import Loop
from upturn.project.scaffold import preset_settings
from upturn.recipes import environment_of, read_recipe
from upturn.tasks import spread
from upturn.training.checkpoints import save_checkpoint

STEPS = 3
SIDE_LOSSES = {f"{name}/loss" for name in SIDE_MODELS}
# The tiny tokenizer takes several tokens for a word, so only the preset's limit on turns is kept.
SMALL = {
    "model.lora_rank": 2,
    "model.precision": "fp32",
    "model.pass_tokens": 4096,
    "episode.max_tokens": 30_000,
    "episode.max_reply_tokens": 1100,
    "rl.tasks_per_step": 3,
    "rl.group_size": 4,
    "rl.learning_rate": 0.01,
    "rl.staleness": 0,  # Timing must not decide the steps. tests/test_asynchronous.py runs the recipes that have one.
}


def with_episode(settings, **limits):
    return settings.model_copy(update={"episode": settings.episode.model_copy(update=limits)})


class Bench:
    def __init__(self, model, folder, vision_model=None):
        """`vision_model` makes the model for environments that show images."""
        self.model, self.folder, self.vision_model, self.made = model, folder, vision_model, {}

    def settings(self, recipe, env=None, **changes):
        given = {"env.name": env or read_recipe(recipe).env, "rl.recipe": recipe, "model.name": str(self.model)}
        if phases := read_recipe(recipe).phases:  # So that three steps pass through all of them.
            given["rl.phases"] = [
                phase | {"steps": 1} if {"steps", "until"} & phase.keys() else phase for phase in phases
            ]
        settings = preset_settings("smoke", given | SMALL | changes)
        if "model.name" in changes or not environment_of(settings).shows_images:
            return settings
        return preset_settings("smoke", given | SMALL | changes | {"model.name": str(self.vision_model())})

    def tasks(self, settings):
        environment = environment_of(settings)
        if (key := json.dumps([settings.env["name"], environment.fingerprint(of_tasks=True)])) not in self.made:
            (assets := self.folder / str(len(self.made))).mkdir(exist_ok=True)
            with closing(environment):
                (found := environment.tasks(assets)).require_all_splits(settings.rl.recipe)
            self.made[key] = spread(found.split("train"), 3, "recipes"), assets
        return self.made[key]

    def loop(self, settings, checkpoint=None):
        if not (start := self.folder / ("seeing start" if sees(settings.model) else "start")).exists():
            save_checkpoint(start, Policy(settings.model))
        return Loop(settings, *self.tasks(settings), checkpoint or start, start)

    def run(self, settings, thinks=False):
        """For each step: what was played, the advantages, and the gradient's size."""
        loop = clumsily(self.loop(settings), thinks)
        with closing(loop.runner.environment):
            for _ in range(STEPS):
                taken = step(loop)
                played = [
                    (e.id, [(t.prompt_ids, t.sampled_ids) for t in e.turns]) for g in taken.groups for e in g.episodes
                ]
                entries = credited_episodes(taken.advantages)
                values = [v for e in entries for own in map(per_token, e.advantages, e.episode.turns) for v in own]
                values += [-1.0 for e in entries for credit in e.advantages if credit is None]
                values += [value for key, value in taken.metrics.items() if key in SIDE_LOSSES]
                yield played, [*values, taken.metrics.get("grad_norm", 0.0)], taken.metrics


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
