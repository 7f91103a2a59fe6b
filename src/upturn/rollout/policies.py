"""A runner for a policy, with the sampler that the settings name."""

from pathlib import Path

from upturn.engines.local import LocalSampler
from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Sampler
from upturn.engines.vllm.sampler import VllmSampler
from upturn.envs import Environment
from upturn.recipes import Recipe
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.runner import Runner
from upturn.settings import Settings


def policy_runner(
    policy: Policy, environment: Environment, assets: Path, settings: Settings, recipe: Recipe, work: Path | None = None
) -> Runner:
    """It plays independent episodes. Training puts in the recipe's explorer."""
    renderer = Renderer(policy.tokenizer, settings.model.actions, policy.stop_ids)
    sampler: Sampler
    if settings.sampler.name == "vllm":
        sampler = VllmSampler(policy, settings.sampler, settings.episode.max_tokens, work)
    else:
        sampler = LocalSampler(policy, environment.batch_patience)
    played = (recipe.agent, Independent(), settings.episode, settings.seed, recipe.roles, recipe.library)
    return Runner(environment, assets, renderer, sampler, *played)
