from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.distillation.mentors import Mentor, policy_holding

if TYPE_CHECKING:
    from upturn.engines.policy import Policy, Weights
    from upturn.training.context import Context

FILE = "weights.safetensors"


class Trailing(Mentor):
    """A copy that moves some of the way to the policy every few steps: a moving average, or with `rate: 1` a lag."""

    rate: float = Field(0.05, ge=0, le=1)
    every: PositiveInt = 1

    _weights: "Weights" = PrivateAttr()

    def prepare(self, context: "Context") -> None:
        self._weights = context.policy.on_device(context.policy.weights())

    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]:
        return policy_holding(context, self._weights)

    def after_update(self, context: "Context") -> None:
        if context.policy.version % self.every == 0:
            for name, weight in context.policy.weights().items():
                self._weights[name].lerp_(weight.detach(), self.rate)

    def save(self, folder: Path) -> None:
        from upturn.training.tensors import save_tensors

        save_tensors(folder / "trailing" / FILE, self._weights)

    def load(self, folder: Path) -> None:
        from upturn.training.tensors import load_tensors

        if (folder / "trailing").exists():  # An earlier phase may have had another mentor.
            load_tensors(folder / "trailing" / FILE, self._weights)
