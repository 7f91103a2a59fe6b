from upturn.records import Episode, Task
from upturn.rewards import Reward


class FormatReward(Reward):
    """1 if every reply is complete and holds only well-formed calls, else 0."""

    def __call__(self, task: Task, episode: Episode) -> float:
        return float(bool(episode.turns) and not any(turn.signals.get("malformed") for turn in episode.turns))
