"""Mentors: whose weights a teacher has. They get no gradient."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, ClassVar

from upturn.parts import Part

if TYPE_CHECKING:
    from torch import Tensor

    from upturn.engines.policy import Policy
    from upturn.training.context import Context


class Mentor(Part):
    package: ClassVar[str] = __name__

    def prepare(self, context: "Context") -> None:
        """It is called once, before `load`."""

    @abstractmethod
    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]: ...

    def after_update(self, context: "Context") -> None:
        """Take note of the policy's new weights."""


@contextmanager
def policy_holding(context: "Context", weights: Mapping[str, "Tensor"]) -> Iterator["Policy"]:
    with context.policy.holding(weights):
        yield context.policy
