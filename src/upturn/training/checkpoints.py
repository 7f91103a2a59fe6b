"""Saving and restoring the tensors of a checkpoint."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from upturn.engines.locating import hub_commit
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.parts import Part
from upturn.store.checkpoints import OPTIMIZER, POLICY, ROLES, Checkpoint, save_parts


def save_checkpoint(
    folder: Path,
    policy: Policy,
    optimizers: Mapping[str, torch.optim.Optimizer] | None = None,
    parts: Iterable[tuple[str, Part]] = (),
) -> None:
    """`optimizers` are by role, with "" for the policy's own."""
    folder.mkdir(parents=True, exist_ok=True)
    policy.save(folder / POLICY)
    for name in policy.roles:
        with policy.wearing(name):
            policy.save(folder / ROLES / name)
    for name, optimizer in (optimizers or {}).items():
        save_optimizer(optimizer_file(folder, name), policy.weights(), optimizer)
    model = policy.settings.model_dump(include={"name", "start", "actions", "tuning"})
    model["revision"] = hub_commit(policy.settings)
    half = policy.network.dtype == torch.bfloat16
    hardware = {"device": policy.network.device.type, "precision": "bf16" if half else "fp32"}
    Checkpoint(folder, policy.version, model, hardware, save_parts(folder, parts)).write()


def optimizer_file(folder: Path, role: str) -> Path:
    return folder / (f"{role}.{OPTIMIZER}" if role else OPTIMIZER)


def save_optimizer(path: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
    moments = {
        f"{name}/{field}": tensor
        for name, weight in weights.items()
        for field, tensor in optimizer.state.get(weight, {}).items()
    }
    save_file(moments, path, {"optimizer": _name(optimizer)})


def load_optimizer(path: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
    with safe_open(path, "pt") as file:
        if (saved := file.metadata()["optimizer"]) != _name(optimizer):
            raise InputError(f"{path.parent}: it holds the state of {saved}, but rl.optimizer is {_name(optimizer)}")
    places = {name: place for place, name in enumerate(weights)}
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in load_file(path).items():
        name, _, field = key.rpartition("/")
        state.setdefault(places[name], {})[field] = tensor.clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _name(optimizer: torch.optim.Optimizer) -> str:
    return type(optimizer).__name__.lower()
