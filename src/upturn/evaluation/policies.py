"""Playing held-out tasks with a policy, or with another model for comparison."""

import logging
from collections.abc import Sequence
from pathlib import Path

from upturn.annotators import SIDE_MODELS
from upturn.engines.policy import Policy, load_tokenizer
from upturn.engines.rendering import Renderer
from upturn.envs import Environment
from upturn.evaluation.verifying import verified
from upturn.models import ChatModel
from upturn.progress import progress
from upturn.recipes import environment_of, recipe_of
from upturn.records import Group, Task
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.policies import policy_runner
from upturn.rollout.runner import Runner
from upturn.rollout.script import Script
from upturn.settings import Settings
from upturn.store.checkpoints import Checkpoint

logger = logging.getLogger(__name__)
__all__ = ["Player", "Script", "evaluate"]
Player = Path | ChatModel | Script | None  # A path is a checkpoint's. None is the policy that training starts from.


def evaluate(
    settings: Settings,
    player: Player,
    tasks: Sequence[Task],
    assets: Path,
    *,
    label: str,
    blank: bool = False,
    work: Path | None = None,
    environment: Environment | None = None,
) -> list[Group]:
    """`environment` is that of the settings, unless another is given."""
    environment = environment or environment_of(settings)
    recipe, policy = recipe_of(settings), None
    if isinstance(player, ChatModel | Script):
        renderer = Renderer(load_tokenizer(settings.model), settings.model.actions)
        played = (recipe.agent, Independent(), settings.episode, settings.seed, recipe.roles)
        runner = Runner(environment, assets, renderer, player, *played)
    else:
        policy = Policy(settings.model, player, seed=settings.seed)
        if player:  # The library as that checkpoint has it.
            saved = Checkpoint.open(player).fitting(recipe.parts("library"))
            unused = [f"the role {name}" for name in policy.roles.keys() - {*recipe.roles, *SIDE_MODELS}]
            unused += ["a library"] * ("library" in Checkpoint.open(player).parts.keys() - saved.parts.keys())
            if unused:
                message = "%s has %s, which %s does not use; name the rl.recipe that it was trained with."
                logger.warning(message, player, " and ".join(sorted(unused)), settings.rl.recipe)
            saved.restore(recipe.parts("library"))
            saved.load(recipe.parts("library"))
        runner = policy_runner(policy, environment, assets, settings, recipe, work)
    with progress(f"playing {label}", len(tasks)) as advance:
        groups = runner.collect(
            tasks,
            step="evaluation",
            size=settings.evaluation.samples,
            temperature=settings.evaluation.temperature,
            blank=blank,
            label=label,
            finished=lambda groups: advance(len(groups), ""),
        )
    environment.close()
    return verified(groups, settings, policy)
