from pydantic import NonNegativeInt, PositiveInt

from upturn.records import Episode, Task
from upturn.rewards import Reward


class LengthCost(Reward):
    """0 up to `free` sampled tokens, and then down to -1 over the next `span` (DAPO's overlong shaping)."""

    free: NonNegativeInt = 0
    span: PositiveInt = 4096

    def __call__(self, task: Task, episode: Episode) -> float:
        return -min(max(episode.sampled_tokens - self.free, 0) / self.span, 1.0)
