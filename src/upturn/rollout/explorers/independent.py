from upturn.records import Episode
from upturn.rollout.explorers import Exploration, Explorer


class Independent(Explorer):
    """Play every episode from the start."""

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await exploration.play(range(exploration.size))
