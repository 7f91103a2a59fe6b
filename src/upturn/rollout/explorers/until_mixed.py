from pydantic import Field

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class UntilMixed(Explorer):
    """Play the group's size again while all its episodes fail, so that a hard task shows both outcomes (CANOPY)."""

    times: int = Field(4, ge=2, le=64)

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        episodes: list[Episode] = []
        for start in range(0, self.times * exploration.size, exploration.size):
            episodes += await exploration.play(range(start, start + exploration.size))
            if any(episode.outcome == "success" for episode in episodes):
                break
        return episodes
