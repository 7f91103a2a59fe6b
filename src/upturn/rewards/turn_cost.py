from upturn.records import Episode, Task
from upturn.rewards import Reward


class TurnCost(Reward):
    """-1 for each turn of a successful episode.

    Failures are not charged: in a group that only fails, the cost would teach the policy to give up at once.
    """

    def __call__(self, task: Task, episode: Episode) -> float | None:
        if episode.verdict is None:
            return None
        return -float(len(episode.turns)) if episode.verdict.success else 0.0
