"""Playing held-out tasks with a policy, or with another model for comparison."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext
from math import ceil
from pathlib import Path
from typing import Any

from upturn.annotators import SIDE_MODELS
from upturn.engines.policy import Policy, load_renderer
from upturn.envs import Environment
from upturn.evaluation.sets import set_environments
from upturn.evaluation.verifying import verified
from upturn.models import ChatModel
from upturn.progress import progress
from upturn.recipes import Recipe, environment_of, recipe_of
from upturn.records import Group, Task
from upturn.rollout.endings import Endings
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.policies import hosts_of, policy_runner
from upturn.rollout.runner import Runner
from upturn.rollout.script import Script
from upturn.settings import Blank, Settings
from upturn.store.checkpoints import Checkpoint
from upturn.training.placed import placed_policy

logger = logging.getLogger(__name__)
__all__ = ["Player", "Script", "evaluate", "played"]
EPISODES_AT_ONCE = 2048  # In memory.
Player = Path | ChatModel | Script | None  # A path is a checkpoint's. None is the policy that training starts from.


def evaluate(settings: Settings, player: Player, tasks: Sequence[Task], assets: Path, **options: Any) -> list[Group]:
    """All at once. The options are those of `played`."""
    return list(played(settings, player, tasks, assets, **options))


def played(
    settings: Settings,
    player: Player,
    tasks: Sequence[Task],
    assets: Path,
    *,
    label: str,
    blank: Blank = False,
    work: Path | None = None,
    test_set: str = "",
    environment: Environment | None = None,
) -> Iterator[Group]:
    """A shard at a time, in the settings' environment or in that of one of `evaluation.sets`.

    Another `environment` runs in this process, since an actor makes its own from the settings.
    """
    if environment:
        settings = settings.model_copy(update={"ray": settings.ray.model_copy(update={"environments": 0})})
    else:
        environment = set_environments(settings)[test_set] if test_set else environment_of(settings)
    recipe, policy = recipe_of(settings), None
    if isinstance(player, ChatModel | Script):
        renderer = load_renderer(settings.model)
        parts = (recipe.agent, Independent(), settings.episode, settings.seed, recipe.roles)
        hosts = None if isinstance(player, Script) else hosts_of(settings, environment, assets, test_set)
        runner = Runner(environment, assets, renderer, player, *parts, hosts=hosts)
    else:
        policy = placed_policy(settings, player)
        if player:
            _take_up(player, policy, recipe, settings.rl.recipe)
        runner = policy_runner(policy, environment, assets, settings, recipe, work, test_set=test_set)
    size = ceil(max(EPISODES_AT_ONCE, 8 * settings.episode.concurrency) / settings.evaluation.samples)
    ranks, endings = policy and policy.ranks, Endings()
    with closing(runner), ranks or nullcontext(), progress(f"playing {label}", len(tasks)) as advance:
        for first in range(0, len(tasks), size):
            groups = runner.collect(
                tasks[first : first + size],
                step="evaluation",
                size=settings.evaluation.samples,
                temperature=settings.evaluation.temperature,
                blank=blank,
                label=label,
                finished=lambda groups: advance(len(groups), ""),
                check=False,
            )
            to_come = len(tasks[first + size :]) * settings.evaluation.samples
            endings.add(groups).require_few_errors(settings.episode.max_error_share, to_come)
            yield from verified(groups, settings, policy)
    endings.require_room(settings.episode.max_tokens)


def _take_up(folder: Path, policy: Policy, recipe: Recipe, name: str) -> None:
    """Give the recipe the checkpoint's library, and warn of what it has no place for."""
    checkpoint = Checkpoint.open(folder)
    saved = checkpoint.fitting(recipe.parts("library"))
    unused = [f"the role {role}" for role in policy.roles.keys() - {*recipe.roles, *SIDE_MODELS}]
    if "library" in checkpoint.parts and "library" not in saved.parts:
        unused.append("a library")
    if unused:
        message = "%s has %s, which %s does not use; name the rl.recipe that it was trained with."
        logger.warning(message, folder, " and ".join(sorted(unused)), name)
    saved.restore(recipe.parts("library"))
    saved.load(recipe.parts("library"))
