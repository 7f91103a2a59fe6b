"""Copies of the policy's trained weights from earlier steps."""

from pathlib import Path

from upturn.engines.policy import Policy, Weights
from upturn.training.tensors import load_tensors, save_tensors


class Snapshots:
    def __init__(self, policy: Policy, keep: int, every: int, *, lent_as: str = "") -> None:
        """It starts with the present weights. With `lent_as`, samplers know each by that word and its version."""
        self.policy, self.keep, self.every, self.lent_as = policy, keep, every, lent_as
        self.weights: dict[int, Weights] = {}  # By version, the oldest first.
        self._hold({policy.version: policy.on_device(policy.weights())})

    def note(self) -> bool:
        """After each update. Returns whether it took one."""
        if is_due := self.policy.version % self.every == 0:
            self._hold(self.weights | {self.policy.version: self.policy.on_device(self.policy.weights())})
        return is_due

    def save(self, folder: Path) -> None:
        for version, weights in self.weights.items():
            save_tensors(folder / f"{version}.safetensors", weights)

    def load(self, folder: Path) -> None:
        versions = sorted(int(file.stem) for file in folder.glob("*.safetensors"))
        found = {version: self.policy.on_device(self.policy.weights()) for version in versions}
        for version, weights in found.items():
            load_tensors(folder / f"{version}.safetensors", weights)
        self._hold(found)

    def _hold(self, weights: dict[int, Weights]) -> None:
        for version in self.weights:
            self.policy.lent.pop(f"{self.lent_as} {version}", None)
        self.weights = dict(list(weights.items())[-self.keep :])
        if self.lent_as:
            self.policy.lent |= {f"{self.lent_as} {version}": own for version, own in self.weights.items()}
