"""Saving and restoring the tensors of a checkpoint."""

from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from upturn.engines.locating import hub_commit
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.store.checkpoints import OPTIMIZER, POLICY, Checkpoint


def save_checkpoint(
    folder: Path, policy: Policy, optimizer: torch.optim.Optimizer | None = None, parts: dict[str, Any] | None = None
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    policy.save(folder / POLICY)
    if optimizer is not None:
        moments = {
            f"{name}/{field}": tensor
            for name, weight in policy.weights().items()
            for field, tensor in optimizer.state.get(weight, {}).items()
        }
        save_file(moments, folder / OPTIMIZER, {"optimizer": _name(optimizer)})
    model = policy.settings.model_dump(include={"name", "start", "actions", "tuning"})
    model["revision"] = hub_commit(policy.settings)
    half = policy.network.dtype == torch.bfloat16
    hardware = {"device": policy.network.device.type, "precision": "bf16" if half else "fp32"}
    Checkpoint(folder, policy.version, model, hardware, parts or {}).write()


def load_optimizer(folder: Path, policy: Policy, optimizer: torch.optim.Optimizer) -> None:
    if not (folder / OPTIMIZER).is_file():  # The cold start has none.
        return
    with safe_open(folder / OPTIMIZER, "pt") as file:
        if (saved := file.metadata()["optimizer"]) != _name(optimizer):
            raise InputError(f"{folder}: it holds the state of {saved}, but rl.optimizer is {_name(optimizer)}")
    places = {name: place for place, name in enumerate(policy.weights())}
    state: dict[int, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(folder / OPTIMIZER).items():
        name, _, field = key.rpartition("/")
        state.setdefault(places[name], {})[field] = tensor.clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _name(optimizer: torch.optim.Optimizer) -> str:
    return type(optimizer).__name__.lower()
