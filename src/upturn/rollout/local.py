"""A runner for a policy that is loaded in this process."""

from pathlib import Path

from upturn.engines.local import LocalSampler
from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.envs import Environment
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Explorer
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.runner import Runner
from upturn.settings import Settings


def local_runner(
    policy: Policy,
    environment: Environment,
    assets: Path,
    settings: Settings,
    agent: Agent,
    explorer: Explorer | None = None,
) -> Runner:
    renderer = Renderer(policy.tokenizer, environment.tools, settings.model.actions, policy.stop_ids)
    sampler = LocalSampler(policy)
    explorer = explorer or Independent()
    return Runner(environment, assets, renderer, sampler, agent, explorer, settings.episode, settings.seed)
