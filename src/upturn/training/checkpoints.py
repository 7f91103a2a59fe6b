"""Checkpoints: the policy, the optimizer and every part's state, which is all that the next step depends on."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file, save_file

from upturn.engines.policy import Policy
from upturn.errors import InputError, require_version
from upturn.store.files import write_json

CHECKPOINT_FORMAT = 1
STATE, POLICY, OPTIMIZER = "checkpoint.json", "policy", "optimizer.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    step: int
    parts: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Checkpoint":
        if not (folder / STATE).is_file():
            raise InputError(f"{folder}: there is no checkpoint here; `upturn run` or `dvc pull` makes it")
        state = json.loads((folder / STATE).read_text())
        require_version(folder, state.get("format"), CHECKPOINT_FORMAT)
        return cls(folder, state["step"], state["parts"])

    def load_optimizer(self, policy: Policy, optimizer: torch.optim.Optimizer) -> None:
        if not (self.folder / OPTIMIZER).is_file():  # The cold start has none.
            return
        places = {name: place for place, name in enumerate(policy.weights())}
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in load_file(self.folder / OPTIMIZER).items():
            name, _, field = key.rpartition("/")
            state.setdefault(places[name], {})[field] = tensor.clone()
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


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
        save_file(moments, folder / OPTIMIZER)
    write_json(folder / STATE, {"format": CHECKPOINT_FORMAT, "step": policy.version, "parts": parts or {}})
