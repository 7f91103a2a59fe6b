"""A runner for a policy, with the sampler and the hosts that the settings name."""

from functools import partial
from pathlib import Path

from upturn.engines.gpus import replica_gpus
from upturn.engines.local import LocalSampler
from upturn.engines.policy import Policy
from upturn.engines.sampler import Sampler
from upturn.engines.twin import TwinSampler
from upturn.engines.vllm.owning import servers_for
from upturn.engines.vllm.sampler import VllmSampler
from upturn.envs import Environment
from upturn.recipes import Recipe
from upturn.rollout.arena import Hosts
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.runner import Runner
from upturn.settings import Settings


def policy_runner(
    policy: Policy,
    environment: Environment,
    assets: Path,
    settings: Settings,
    recipe: Recipe,
    work: Path | None = None,
    *,
    test_set: str = "",
    beside_training: bool = False,
) -> Runner:
    """It plays independent episodes. Training puts in the recipe's explorer."""
    return Runner(
        environment=environment,
        assets=assets,
        renderer=policy.renderer(settings.model.actions),
        sampler=_sampler(policy, environment, settings, work, settings.sampler.lockstep and not beside_training),
        agent=recipe.agent,
        explorer=Independent(),
        limits=settings.episode,
        seed=settings.seed,
        roles=recipe.roles,
        library=recipe.library,
        hosts=hosts_of(settings, environment, assets, test_set),
    )


def hosts_of(settings: Settings, environment: Environment, assets: Path, test_set: str = "") -> Hosts | None:
    """`environment` is that of the settings, or of their `test_set`. A program stays beside its gateway."""
    if not settings.ray.runs("environments") or environment.has_own_loop:
        return None
    from upturn.cluster.environments import RayHosts

    return RayHosts(settings, assets, test_set)


def _sampler(
    policy: Policy, environment: Environment, settings: Settings, work: Path | None, lockstep: bool
) -> Sampler:
    own, limits, on_ray = settings.sampler, settings.episode, settings.ray.runs("sampler")
    if own.name == "vllm" and on_ray and not own.url:
        from upturn.cluster.servers import ray_servers

        return VllmSampler(policy, own, limits.max_tokens, work, partial(ray_servers, settings.ray))
    if own.name == "vllm":
        return VllmSampler(policy, own, limits.max_tokens, work, partial(servers_for, gpus=replica_gpus(settings)))
    if on_ray:
        from upturn.cluster.samplers import RaySampler

        return RaySampler(policy, settings)
    return LocalSampler(policy, environment.batch_patience) if lockstep else TwinSampler(policy, limits.concurrency)
