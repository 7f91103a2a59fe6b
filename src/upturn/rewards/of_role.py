from collections.abc import Sequence
from typing import Annotated

from upturn.parts import Nested
from upturn.records import Episode, Group, Task
from upturn.rewards import Reward, Value, total


class OfRole(Reward):
    """Another reward, paid on one role's last turn. Under `each_role` credit, no other role has it."""

    role: str
    reward: Annotated[Reward, Nested(Reward)]  # Its weight multiplies this one's.

    def __call__(self, task: Task, episode: Episode) -> Value:
        return self.of_groups([Group(task, (episode,))])[episode.id]

    def of_groups(self, groups: Sequence[Group]) -> dict[str, Value]:
        inner = self.reward.of_groups(groups)
        return {e.id: self._placed(e, total(inner[e.id])) for group in groups for e in group.episodes}

    @property
    def named_roles(self) -> frozenset[str]:
        return frozenset({self.role})

    def _placed(self, episode: Episode, value: float | None) -> Value:
        if value is None:
            return None
        own = [turn for turn in episode.turns if turn.role == self.role and not turn.given]
        return [self.reward.weight * value if own and turn is own[-1] else 0.0 for turn in episode.turns]
