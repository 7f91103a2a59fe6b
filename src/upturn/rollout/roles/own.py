from typing import ClassVar

from pydantic import PositiveFloat

from upturn.rollout.roles import Role


class Own(Role):
    """An adapter and an optimizer of its own, trained on its own turns alone."""

    is_trained: ClassVar[bool] = True
    gives: ClassVar[frozenset[str]] = frozenset({"several_policies"})

    rate_factor: PositiveFloat = 1.0

    @property
    def rate(self) -> float:
        return self.rate_factor
