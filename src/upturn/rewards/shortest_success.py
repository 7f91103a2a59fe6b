from collections.abc import Sequence

from pydantic import Field

from upturn.records import Group
from upturn.rewards import GroupReward, Value


class ShortestSuccess(GroupReward):
    """1 for the group's shortest success, less for a longer one, and 0 for a failure (MobileRL)."""

    strength: float = Field(1.0, ge=0, le=1)  # At 1, a success earns the shortest one's turns over its own.

    def of_group(self, group: Group) -> Sequence[Value]:
        lengths = {e.id: max(len(e.turns), 1) for e in group.episodes if e.outcome == "success"}
        earned = {name: 1 - self.strength * (1 - min(lengths.values()) / own) for name, own in lengths.items()}
        return [None if episode.verdict is None else earned.get(episode.id, 0.0) for episode in group.episodes]
