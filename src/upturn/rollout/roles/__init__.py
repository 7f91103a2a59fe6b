"""Roles: which model speaks for each of an agent's parts. One that is not listed shares the policy's weights."""

from typing import ClassVar

from upturn.models import ChatModel
from upturn.parts import Part


class Role(Part):
    package: ClassVar[str] = __name__
    is_trained: ClassVar[bool] = False

    @property
    def other(self) -> ChatModel | None:
        """With none, the role has a set of the policy's trained weights, which starts as the cold start left them."""
        return None

    @property
    def rate(self) -> float:
        """Its learning rate, as a multiple of the policy's."""
        return 1.0
