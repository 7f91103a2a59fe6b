from random import Random

from pydantic import Field

from upturn.records import Episode
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer


class OneStrategy(Explorer):
    """Tell a whole group to go about the task in one way, so that only like behaviour is compared (ARC)."""

    strategies: list[str] = Field(min_length=1)  # An empty one is the prompt as evaluation has it.

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await exploration.play(range(exploration.size), Random(exploration.seed).choice(self.strategies))
