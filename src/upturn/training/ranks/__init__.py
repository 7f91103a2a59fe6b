"""Training on several devices. The loop runs once, in the stage's process, and its ranks compute the passes.

A rank sends back a few numbers for each target. The loss is taken of those here, with the denominators of the whole
batch, and its slopes go back for the backward pass. So losses, critics and updates know nothing of ranks, and nothing
that has state or asks a judge runs twice. The policy here has the whole weights, and the ranks get theirs from it.
"""

import io
import pickle
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import Parameter

from upturn.errors import Gone
from upturn.settings import TrainerSettings
from upturn.training.logprobs import Read, target_logprobs, target_states
from upturn.training.packing import Pass
from upturn.training.ranks.rank import mapped, rows_of, tensors_in

if TYPE_CHECKING:
    from upturn.engines.policy import Policy

MESSAGE_BYTES = 2**29
# Under FSDP a rank that skipped a pass would leave the others waiting, so one with nothing to do computes this.
IDLE = Pass([], np.zeros((1, 1), np.int64), None, np.zeros(1, np.int64), np.zeros(1, np.int64), [1.0])


class Crew(Protocol):
    """Processes that each hold a `Rank`, joined in a process group."""

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        """On every rank at once, each with arguments of its own."""

    def close(self) -> None: ...


class Ranks:
    def __init__(self, policy: "Policy", settings: TrainerSettings, hire: Callable[[int, str], Crew]) -> None:
        """`hire` is given their number and the type of their devices."""
        self.policy, self.settings, self.count, self._hire = policy, settings, settings.ranks, hire
        self.keep_gradient = policy.settings.tuning == "full"  # For a `ShardedAdamW`.
        self.dropped: list[str] = []  # Optimizers whose state they can free.
        self._crew: Crew | None = None
        self._held: list[Tensor] = []  # The trained weights that they last got,
        self._stepped_at: int | None = None  # and if they have stepped those themselves, the policy's edits then.

    @property
    def are_running(self) -> bool:
        return self._crew is not None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        crew, self._crew, self._held = self._crew, None, []
        if crew:
            crew.close()

    def call(self, method: str, *arguments: Any) -> list[Any]:
        return self._started().call(method, [arguments] * self.count)

    def scatter(self, method: str, tensors: Iterable[tuple[str, Tensor]], *arguments: Any) -> None:
        """Each rank gets its rows of every tensor."""
        crew = self._started()
        for batch in _messages(tensors):
            shares = (
                {name: rows_of(own, place, self.count).to("cpu", copy=True) for name, own in batch}
                for place in range(self.count)
            )
            crew.call(method, [(share, *arguments) for share in shares])

    def gather(self, method: str, like: Mapping[str, Tensor]) -> Iterator[tuple[str, Tensor]]:
        for batch in _messages(like.items()):
            shares = self.call(method, [name for name, _ in batch])
            yield from ((name, torch.cat([share[name] for share in shares])) for name in shares[0])

    def computed(self, jobs: Sequence[tuple[Pass, Read[Any]]]) -> Iterator[tuple[Pass, Any]]:
        if not jobs:
            return
        weights, learns = self.policy.weights(), torch.is_grad_enabled()
        if not (self._holds(weights) and self._stepped_at == self.policy.edits):
            self._put(weights)
        crew = self._started()
        idle = IDLE, target_states if jobs[0][1] is target_states else target_logprobs
        for first in range(0, len(jobs), self.count):
            own, is_last = jobs[first : first + self.count], first + self.count >= len(jobs)
            found = crew.call("forward", [(*job, learns, is_last) for job in [*own, *[idle] * (self.count - len(own))]])
            leaves = [mapped(lambda t: t.to(self.policy.network.device).requires_grad_(learns), each) for each in found]
            yield from ((batch, leaf) for (batch, _), leaf in zip(own, leaves, strict=False))
            if learns:
                slopes = ([None if t.grad is None else t.grad.cpu() for t in tensors_in(leaf)] for leaf in leaves)
                crew.call("backward", [(slope,) for slope in slopes])
        if learns and not self.keep_gradient:
            for name, gradient in self.gather("take_gradient", weights):
                weight, gradient = weights[name], gradient.to(weights[name].device)
                weight.grad = gradient if weight.grad is None else weight.grad + gradient

    def step(self, optimizer: str, weights: Mapping[str, Tensor], rate: float) -> None:
        """With the gradient that they have kept. `weights` get the result."""
        if not self._holds(weights):
            self._put(weights)
        self.call("step", optimizer, rate, [self.dropped.pop() for _ in range(len(self.dropped))])
        for name, stepped in self.gather("weights", weights):
            weights[name].data.copy_(stepped)
        self._stepped_at = self.policy.edits

    def _holds(self, weights: Mapping[str, Tensor]) -> bool:
        return [own.data_ptr() for own in self._held] == [own.data_ptr() for own in weights.values()]

    def _put(self, weights: Mapping[str, Tensor]) -> None:
        try:
            self.scatter("put", weights.items())
        except Gone:
            if self.keep_gradient:  # The optimizer's moments have gone with it.
                raise
            self.close()
            self.scatter("put", weights.items())
        self._held, self._stepped_at = [weight.data for weight in weights.values()], None

    def _started(self) -> Crew:
        if self._crew is None:
            crew = self._crew = self._hire(self.count, self.policy.device.type)
            weakref.finalize(self, crew.close)
            _Skeleton(skeleton := io.BytesIO()).dump((self.policy.module, self.policy.network))
            self.call("build", skeleton.getvalue(), self.settings.strategy)
            self.scatter(
                "put", ((name, own) for name, own in self.policy.module.named_parameters() if not own.requires_grad)
            )
        return self._crew


class _Skeleton(pickle.Pickler):
    """Leaves the weights out, so that a rank never holds more of them than its share, and reads no file."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Parameter):
            return Parameter, (torch.empty_like(value, device="meta"), value.requires_grad)
        return value.cpu().__reduce_ex__(4) if isinstance(value, Tensor) and value.is_cuda else NotImplemented


def _messages(tensors: Iterable[tuple[str, Tensor]]) -> Iterator[list[tuple[str, Tensor]]]:
    batch: list[tuple[str, Tensor]] = []
    size = 0
    for name, tensor in tensors:
        batch.append((name, tensor.detach()))
        if (size := size + tensor.nbytes) >= MESSAGE_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
