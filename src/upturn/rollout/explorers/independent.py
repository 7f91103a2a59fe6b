from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class Independent(Explorer):
    """Play every episode from the start."""

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await exploration.play(range(exploration.size))
