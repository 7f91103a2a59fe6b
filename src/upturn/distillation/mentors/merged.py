from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.distillation.mentors import Mentor, policy_holding

if TYPE_CHECKING:
    from upturn.engines.policy import Policy, Weights
    from upturn.training.context import Context
    from upturn.training.snapshots import Snapshots


class Merged(Mentor):
    """The policy's last snapshots, merged by TIES: trim the changes, elect signs, average what agrees (GTR-Turbo).

    The changes are from the start of RL, and an adapter's two matrices are merged apart.
    """

    keep: int = Field(8, ge=1, le=64)
    every: PositiveInt = 2  # Steps between snapshots.
    density: float = Field(0.8, gt=0, le=1)
    decay: float = Field(1.0, gt=0, le=1)  # A snapshot's weight, against that of the next.

    _snapshots: "Snapshots" = PrivateAttr()
    _merged: "Weights | None" = PrivateAttr(None)

    def prepare(self, context: "Context") -> None:
        from upturn.training.snapshots import Snapshots

        self._snapshots = Snapshots(context.policy, self.keep, self.every)

    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]:
        import torch
        from peft.utils.merge_utils import ties

        if self._merged is None:
            start, held = context.policy.on_device(context.start_weights), list(self._snapshots.weights.values())
            shares = torch.tensor([self.decay**age for age in reversed(range(len(held)))], dtype=torch.float32)
            shares = (shares / shares.mean()).to(context.policy.network.device)
            changes = {name: [weights[name] - first for weights in held] for name, first in start.items()}
            self._merged = {name: start[name] + ties(own, shares, self.density) for name, own in changes.items()}
        return policy_holding(context, self._merged)

    def after_update(self, context: "Context") -> None:
        if self._snapshots.note():
            self._merged = None

    def save(self, folder: Path) -> None:
        self._snapshots.save(folder / "merged")

    def load(self, folder: Path) -> None:
        if (folder / "merged").exists():  # An earlier phase may have had another mentor.
            self._snapshots.load(folder / "merged")
