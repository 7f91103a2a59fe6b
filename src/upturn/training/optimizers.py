"""The optimizers of SFT and RL."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

import torch
from torch import Tensor

from upturn.training.ranks.optimizer import ShardedAdamW

if TYPE_CHECKING:
    from upturn.engines.policy import Policy

# The quintic Newton-Schulz iteration of Jordan et al. (2024). Five steps bring all singular values near 1.
NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS = (3.4445, -4.775, 2.0315), 5
UPDATE_SIZE = 0.2  # The root mean square of an update at a rate of 1, which is about AdamW's.
OptimizerName = Literal["adamw", "muon"]


def make_optimizer(name: OptimizerName, weights: Iterable[Tensor], rate: float) -> torch.optim.Optimizer:
    if name == "muon":
        return Muon(weights, rate)
    return torch.optim.AdamW(weights, rate, weight_decay=0.0, fused=True)


def optimizer_for(
    name: OptimizerName, weights: Mapping[str, Tensor], rate: float, policy: "Policy | None"
) -> torch.optim.Optimizer:
    """Give the `policy` if these are a set of its trained weights. An adapter is small, and is stepped here."""
    if policy and policy.ranks and policy.ranks.keep_gradient:
        return ShardedAdamW(policy.ranks, weights, rate)
    return make_optimizer(name, weights.values(), rate)


def clip_gradient(optimizer: torch.optim.Optimizer, most: float) -> Tensor:
    """Returns the norm that it had."""
    if isinstance(optimizer, ShardedAdamW):
        return optimizer.clip(most)
    return torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], most)


class Muon(torch.optim.Optimizer):
    """Muon for an adapter's matrices: Nesterov momentum, with every direction of the update given the same size.

    `torch.optim.Muon` iterates in bf16, one matrix at a time, which is slow on a CPU without the instructions.
    """

    def __init__(self, weights: Iterable[Tensor], rate: float, momentum: float = 0.8) -> None:
        super().__init__(weights, {"lr": rate, "momentum": momentum})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for weight in group["params"]:
                if weight.grad is not None:
                    by_shape[weight.shape].append(weight)
            for shape, weights in by_shape.items():
                stacked = torch.stack([self._direction(w, group["momentum"]) for w in weights])
                # A vector, such as a bias or DoRA's magnitudes, is a matrix of one column.
                matrices = stacked.view(len(weights), shape[0], -1)
                directions, size = _orthogonalised(matrices).reshape_as(stacked), max(matrices.shape[1:]) ** 0.5
                for weight, direction in zip(weights, directions, strict=True):
                    weight.sub_(direction, alpha=group["lr"] * UPDATE_SIZE * size)

    def _direction(self, weight: Tensor, momentum: float) -> Tensor:
        assert weight.grad is not None
        if "momentum" not in self.state[weight]:
            self.state[weight]["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(self.state[weight]["momentum"].lerp_(weight.grad, 1 - momentum), momentum)


def _orthogonalised(matrices: Tensor) -> Tensor:
    """(count, rows, columns)"""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    a, b, c = NEWTON_SCHULZ
    matrices = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)
    for _ in range(NEWTON_SCHULZ_STEPS):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
