"""AdamW for whole weights, with its gradient and moments divided among the ranks, under DDP as under FSDP."""

import weakref
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import torch
from torch import Tensor

if TYPE_CHECKING:
    from upturn.training.ranks import Ranks


class ShardedAdamW(torch.optim.Optimizer):
    def __init__(self, ranks: "Ranks", weights: Mapping[str, Tensor], rate: float) -> None:
        super().__init__(weights.values(), {"lr": rate})
        self.ranks, self.weights, self.key = ranks, weights, uuid4().hex
        weakref.finalize(self, ranks.dropped.append, self.key)

    def clip(self, most: float) -> Tensor:
        norm = sum(self.ranks.call("squared_norm")) ** 0.5
        if (factor := most / (norm + 1e-6)) < 1:  # As `clip_grad_norm_` has it.
            self.ranks.call("scale_gradient", factor)
        return torch.tensor(norm, dtype=torch.float32)

    def step(self, closure: Any = None) -> Any:
        self.ranks.step(self.key, self.weights, self.param_groups[0]["lr"])

    def zero_grad(self, set_to_none: bool = True) -> None:
        if self.ranks.are_running:
            self.ranks.call("zero_gradient")

    def shards(self) -> Iterator[dict[str, Tensor]]:
        """Each rank's moments in turn."""
        return (self.ranks.call("moments", self.key, place)[place] for place in range(self.ranks.count))

    def take(self, moments: Iterable[tuple[str, Tensor]]) -> None:
        """Whole ones."""
        self.ranks.scatter("put_moments", moments, self.key)
