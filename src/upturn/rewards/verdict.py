from upturn.records import Episode, Task
from upturn.rewards import Reward


class VerdictReward(Reward):
    """1 if the environment says that the task is done, else 0."""

    def __call__(self, task: Task, episode: Episode) -> float | None:
        return None if episode.verdict is None else float(episode.verdict.success)
