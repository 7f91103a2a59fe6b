"""One of the processes that compute passes, under DDP or FSDP2. Each owns some rows of every weight."""

import pickle
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from copy import deepcopy
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.nn import Module, Parameter
from torch.nn.parallel import DistributedDataParallel

from upturn.engines.allocator import keep_freed_memory
from upturn.engines.network import Network
from upturn.training.logprobs import Figures, Read
from upturn.training.packing import Pass

PATIENCE = timedelta(minutes=30)


def rows_of(tensor: Tensor, place: int, count: int) -> Tensor:
    """A rank's, as FSDP2 divides them. The last ranks may have none."""
    size = -(-len(tensor) // count) if tensor.dim() else 0
    return tensor[place * size : (place + 1) * size] if size else tensor


def tensors_in(found: Tensor | Figures) -> list[Tensor]:
    return [tensor for tensor in (found if isinstance(found, Figures) else [found]) if tensor is not None]


class _Root(Module):
    """FSDP and DDP act on calls of their module, so the chunked output head has to run inside one."""

    def __init__(self, module: Module, network: Network) -> None:
        super().__init__()
        self.module, self.network = module, network

    def forward(self, read: Any) -> Any:
        return mapped(torch.clone, read(self.network))  # FSDP warns of views.


def mapped(change: Callable[[Tensor], Tensor], found: Any) -> Any:
    if not isinstance(found, Figures):
        return change(found)
    return Figures._make(own if own is None else change(own) for own in found)


class Rank:
    def join(self, store: Any, place: int, count: int, device: torch.device) -> None:
        keep_freed_memory()
        self.place, self.count, self.device = place, count, device
        if device.type == "cuda":
            torch.cuda.set_device(device)
        backend = "nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(backend, store=store, rank=place, world_size=count, timeout=PATIENCE)
        self._optimizers: dict[str, torch.optim.Optimizer] = {}
        self._outputs: list[Tensor] = []

    def build(self, skeleton: bytes, strategy: str) -> None:
        """The weights are empty until they are `put`."""
        self.module, network = pickle.loads(skeleton)
        self.root: Any = _Root(self.module, network)
        self.is_sharded = strategy == "fsdp"
        buffers = [(owner, name, own) for owner in self.module.modules() for name, own in owner._buffers.items()]
        if self.is_sharded:
            network.wants_kernels = False  # FSDP gathers a layer's weights only when that layer is called.
            self._shard(network)
            self.root.to_empty(device=self.device)
        else:
            for weight in self.module.parameters():  # `to_empty` would untie the embedding from the output head.
                empty = Parameter(torch.empty_like(weight, device=self.device), weight.requires_grad)
                torch.utils.swap_tensors(weight, empty)
        for owner, name, buffer in buffers:
            owner._buffers[name] = None if buffer is None else buffer.to(self.device)
        if not self.is_sharded:  # A critic does not use the output head.
            options: dict[str, Any] = {"find_unused_parameters": True, "gradient_as_bucket_view": True}
            self.root = DistributedDataParallel(self.root, init_sync=False, forward_sync_buffers=False, **options)
        self.parameters = dict(self.module.named_parameters())
        self.trained = {name: self._own(weight) for name, weight in self.parameters.items() if weight.requires_grad}

    def put(self, rows: Mapping[str, Tensor]) -> None:
        for name, own in rows.items():
            self._own(self.parameters[name]).copy_(own)
        self._share(list(rows))

    def weights(self, names: Sequence[str]) -> dict[str, Tensor]:
        return {name: self.trained[name].to("cpu", copy=True) for name in names}

    def forward(self, batch: Pass, read: Read[Any], learns: bool, is_last: bool) -> Any:
        batch = deepcopy(batch)  # Ray's arrays are read-only.
        syncing = nullcontext() if is_last or self.is_sharded else self.root.no_sync()
        with torch.set_grad_enabled(learns), syncing:
            found = self.root(lambda network: read(network, batch))
        self._outputs = tensors_in(found) if learns else []
        if self.is_sharded and not learns:  # The root would keep what it has gathered, and miss the next weights.
            self.root.reshard()
        return mapped(lambda tensor: tensor.detach().cpu(), found)

    def backward(self, slopes: Sequence[Tensor | None]) -> None:
        """DDP and FSDP take the mean over the ranks, and the slopes are already those of the whole batch's loss."""
        outputs, self._outputs = self._outputs, []
        pairs = zip(outputs, slopes, strict=True)
        scaled = [torch.zeros_like(own) if slope is None else slope.to(own) * self.count for own, slope in pairs]
        torch.autograd.backward(outputs, scaled)

    def take_gradient(self, names: Sequence[str]) -> dict[str, Tensor]:
        taken = {name: own.to("cpu", copy=True) for name, own in self._gradient(names).items()}
        for name in names:
            self.parameters[name].grad = None
        return taken

    def release(self) -> None:
        torch.cuda.empty_cache()

    def squared_norm(self) -> float:
        norms = [torch.linalg.vector_norm(own) for own in self._gradient(self.trained).values()]
        return float(torch.stack(norms).double().square().sum()) if norms else 0.0

    def scale_gradient(self, factor: float) -> None:
        for own in self._gradient(self.trained).values():
            own.mul_(factor)

    def zero_gradient(self) -> None:
        for name in self.trained:
            self.parameters[name].grad = None

    def step(self, key: str, rate: float, dropped: Sequence[str]) -> None:
        for other in dropped:
            self._optimizers.pop(other, None)
        optimizer = self._optimizer(key)
        optimizer.param_groups[0]["lr"] = rate
        for name, own in self._gradient(self.trained).items():
            self.trained[name].grad = own
        optimizer.step()
        for own in self.trained.values():
            own.grad = None
        self.zero_gradient()
        self._share(list(self.trained))

    def moments(self, key: str, place: int) -> dict[str, Tensor]:
        """Only the rank at that place answers."""
        state = self._optimizer(key).state if place == self.place else {}
        held = ((name, state.get(own, {})) for name, own in self.trained.items())
        return {f"{name}/{field}": tensor.cpu() for name, fields in held for field, tensor in fields.items()}

    def put_moments(self, rows: Mapping[str, Tensor], key: str) -> None:
        for entry, tensor in rows.items():
            name, _, field = entry.rpartition("/")
            if len(own := self.trained[name]):
                self._optimizer(key).state[own][field] = tensor.to(self.device)

    def _optimizer(self, key: str) -> torch.optim.Optimizer:
        from upturn.training.optimizers import make_optimizer

        if key not in self._optimizers:
            self._optimizers[key] = make_optimizer("adamw", [own for own in self.trained.values() if len(own)], 0.0)
        return self._optimizers[key]

    def _shard(self, network: Network) -> None:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(self.device.type, (self.count,))
        precision = MixedPrecisionPolicy(network.dtype, torch.float32, cast_forward_inputs=False)
        for module in (*reversed(network.layers), self.root):
            fully_shard(module, mesh=mesh, mp_policy=precision)

    def _own(self, tensor: Any) -> Tensor:
        """A view of its rows."""
        return tensor.detach().to_local() if self.is_sharded else rows_of(tensor.detach(), self.place, self.count)

    def _gradient(self, names: Any) -> dict[str, Tensor]:
        return {name: self._own(own) for name in names if (own := self.parameters[name].grad) is not None}

    def _share(self, names: Sequence[str]) -> None:
        """Under DDP, each rank needs the others' rows too."""
        for name in () if self.is_sharded else names:
            for place in range(self.count):
                if len(rows := rows_of(self.parameters[name].detach(), place, self.count)):
                    dist.broadcast(rows, place)
