"""Weights beside the policy's, with their optimizers and their files."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import Parameter

from upturn.engines.policy import Policy
from upturn.errors import Diverged
from upturn.records import Turn
from upturn.store.checkpoints import OPTIMIZER
from upturn.training.checkpoints import load_optimizer, save_optimizer
from upturn.training.context import Context
from upturn.training.logprobs import computed, passes_of, target_logprobs
from upturn.training.optimizers import OptimizerName, clip_gradient, optimizer_for
from upturn.training.tensors import load_tensors, save_tensors

WEIGHTS = "weights.safetensors"


class Learner:
    def __init__(
        self,
        weights: Mapping[str, Tensor],
        optimizer: OptimizerName,
        rate: float,
        context: Context,
        policy: Policy | None = None,
    ) -> None:
        """Give the `policy` if these are a set of its trained weights."""
        device, self._max_norm = context.policy.network.device, context.settings.rl.max_grad_norm
        self.weights = {name: Parameter(tensor.to(device, copy=True)) for name, tensor in weights.items()}
        self.optimizer = optimizer_for(optimizer, self.weights, rate, policy)

    def step(self) -> None:
        if not clip_gradient(self.optimizer, self._max_norm).isfinite():
            self.optimizer.zero_grad()
            raise Diverged("a critic's gradient is not finite; lower its learning_rate or use fp32")
        self.optimizer.step()
        self.optimizer.zero_grad()

    def save(self, folder: Path) -> None:
        save_tensors(folder / WEIGHTS, self.weights)
        save_optimizer(folder / OPTIMIZER, self.weights, self.optimizer)

    def load(self, folder: Path) -> None:
        load_tensors(folder / WEIGHTS, self.weights)
        load_optimizer(folder / OPTIMIZER, self.weights, self.optimizer)


class Body(Learner):
    """A second set of the policy's trained weights, which starts as they did. With LoRA it is one more adapter."""

    def __init__(self, context: Context, rate: float | None) -> None:
        rl, self.policy = context.settings.rl, context.policy
        super().__init__(context.start_weights, rl.optimizer, rate or rl.learning_rate, context, self.policy)

    @contextmanager
    def worn(self, other: Mapping[str, Tensor] | None = None) -> Iterator[None]:
        """The policy's network has these weights for a while, or the `other` ones. Gradients come here."""
        with self.policy.holding(other or {name: weight.data for name, weight in self.weights.items()}):
            try:
                yield
            finally:
                for name, weight in self.policy.weights().items():
                    self.weights[name].grad, weight.grad = weight.grad, None

    def descend(self, episodes: Sequence[Sequence[tuple[Turn, float]]]) -> float:
        """One step on the sum of the tokens' log-probabilities, each times its turn's slope. Returns that sum."""
        total, passes = 0.0, passes_of(self.policy, [[turn for turn, _ in own] for own in episodes])
        with self.worn():
            for batch, logprobs in computed(self.policy, passes, target_logprobs):
                slopes = [slope for n in batch.episodes for turn, slope in episodes[n] for _ in turn.sampled_ids]
                (loss := torch.dot(logprobs, logprobs.new_tensor(slopes))).backward()
                total += loss.item()
        self.step()
        return total


class SideModel(Body):
    """Checkpoints keep it among the policy's roles, under its name."""

    def __init__(self, name: str, context: Context, rate: float | None) -> None:
        super().__init__(context, rate)
        self.policy.roles[name] = {key: weight.data for key, weight in self.weights.items()}


class Heads(Learner):
    """Linear heads on the language model's last state. They start at 0."""

    def __init__(self, count: int, rate: float, context: Context) -> None:
        width = context.policy.network.head.weight.shape[1]
        matrix = torch.zeros(count, width, dtype=torch.float32)
        super().__init__({"matrix": matrix, "bias": matrix.new_zeros(count)}, "adamw", rate, context)

    def __call__(self, states: Tensor, other: Mapping[str, Tensor] | None = None) -> Tensor:
        """(targets, heads) Scaled so that one of Adam's steps moves an output by about the rate, at any width."""
        states, weights = states.float(), other or self.weights
        features = torch.nn.functional.layer_norm(states, states.shape[-1:]) / states.shape[-1]
        return torch.nn.functional.linear(features, weights["matrix"], weights["bias"] / 4)
