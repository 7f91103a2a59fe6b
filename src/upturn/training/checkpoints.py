"""Saving and restoring the tensors of a checkpoint."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from upturn.engines.locating import hub_commit
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.parts import Part
from upturn.store.checkpoints import OPTIMIZER, POLICY, ROLES, Checkpoint, save_parts
from upturn.training.ranks.optimizer import ShardedAdamW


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
    hardware = {"device": policy.device.type, "precision": "bf16" if half else "fp32"}
    Checkpoint(folder, policy.version, model, hardware, save_parts(folder, parts)).write()


def optimizer_file(folder: Path, role: str) -> Path:
    return folder / (f"{role}.{OPTIMIZER}" if role else OPTIMIZER)


def save_optimizer(path: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
    """A sharded one has a file for each rank, with its rows of every moment. `path` then only counts them."""
    if isinstance(optimizer, ShardedAdamW):
        for place, shard in enumerate(optimizer.shards()):
            save_file(shard, _shard_file(path, place))
        save_file({}, path, {"optimizer": f"adamw/{optimizer.ranks.count}"})
        return
    moments = {
        f"{name}/{field}": tensor
        for name, weight in weights.items()
        for field, tensor in optimizer.state.get(weight, {}).items()
    }
    save_file(moments, path, {"optimizer": _name(optimizer)})


def load_optimizer(path: Path, weights: Mapping[str, Tensor], optimizer: torch.optim.Optimizer) -> None:
    """Whatever number of ranks saved it."""
    with safe_open(path, "pt") as file:
        saved, _, shards = file.metadata()["optimizer"].partition("/")
    if saved != _name(optimizer):
        raise InputError(f"{path.parent}: it holds the state of {saved}, but rl.optimizer is {_name(optimizer)}")
    moments = _joined([_shard_file(path, place) for place in range(int(shards))] if shards else [path])
    if isinstance(optimizer, ShardedAdamW):
        optimizer.take(moments)
        return
    places = {name: place for place, name in enumerate(weights)}
    state: dict[int, dict[str, Tensor]] = {}
    for key, tensor in moments:
        name, _, field = key.rpartition("/")
        state.setdefault(places[name], {})[field] = tensor.clone()
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _shard_file(path: Path, place: int) -> Path:
    return path.with_suffix(f".{place}{path.suffix}")


def _joined(shards: list[Path]) -> Iterator[tuple[str, Tensor]]:
    """One whole tensor at a time. A rank that had no row of a weight has nothing for it."""
    for missing in (shard for shard in shards if not shard.is_file()):
        raise InputError(f"{missing}: the checkpoint lacks this file; `upturn run` or `dvc pull` makes it")
    with ExitStack() as stack:
        files = [stack.enter_context(safe_open(shard, "pt")) for shard in shards]
        keys = [set(file.keys()) for file in files]
        for key in sorted(keys[0]):
            pieces = [file.get_tensor(key) for file, own in zip(files, keys, strict=True) if key in own]
            yield key, torch.cat(pieces) if pieces[0].dim() else pieces[0]


def _name(optimizer: torch.optim.Optimizer) -> str:
    return type(optimizer).__name__.lower().removeprefix("sharded")
