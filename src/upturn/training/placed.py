"""A policy on the devices that the params name."""

from functools import partial
from pathlib import Path

from upturn.engines.gpus import replica_gpus
from upturn.engines.policy import Policy, choose_device
from upturn.settings import Settings
from upturn.training.ranks import Ranks
from upturn.training.ranks.torchrun import TorchrunCrew


def placed_policy(settings: Settings, folder: Path | None = None) -> Policy:
    """Its ranks, if it has any, start when they are first needed."""
    trainer, model = settings.trainer, settings.model
    if model.device == "auto" and settings.ray.runs("sampler") and settings.ray.runs("trainer"):
        from upturn.cluster.actors import cluster_size

        if cluster_size(settings.ray)[1]:  # This machine may have none.
            model = model.model_copy(update={"device": "cuda"})
    samples_here = settings.sampler.name == "local" and not settings.ray.runs("sampler")
    # Ray would hand this process's GPU to an actor, so beside its replicas even a single rank is one.
    shares_gpus = settings.ray.runs("sampler") and choose_device(model, elsewhere=True)[0].type == "cuda"
    on_ray = settings.ray.runs("trainer") and (trainer.ranks > 1 or shares_gpus)
    in_main_memory = (on_ray or trainer.ranks > 1) and not samples_here
    policy = Policy(model, folder, seed=settings.seed, in_main_memory=in_main_memory)
    if trainer.checkpoint_activations:
        policy.network.checkpoint_activations()
    if on_ray:
        from upturn.cluster.ranks import RayCrew

        policy.ranks = Ranks(policy, trainer, partial(RayCrew, settings.ray))
    elif trainer.ranks > 1:
        replica_gpus(settings)
        policy.ranks = Ranks(policy, trainer, TorchrunCrew)
    return policy
