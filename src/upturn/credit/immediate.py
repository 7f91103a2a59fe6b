from typing import ClassVar

from upturn.credit import Advantages, Credit
from upturn.scores import ScoredGroup


class Immediate(Credit):
    """Each turn's own reward, with the outcome on the last, for an update that looks ahead by itself."""

    gives: ClassVar[frozenset[str]] = frozenset({"immediate_rewards"})

    def __call__(self, group: ScoredGroup) -> Advantages:
        return Advantages.per_turn(group, group.turn_rewards())
