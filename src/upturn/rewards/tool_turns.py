from upturn.records import Episode, Stop, Task
from upturn.rewards import Reward


class ToolTurns(Reward):
    """1 for each turn whose calls worked and did not end the episode. With a weight below 0 it is a cost."""

    def __call__(self, task: Task, episode: Episode) -> list[float]:
        final = episode.turns[-1] if episode.turns and episode.stop is Stop.DONE else None
        return [float(turn is not final and not turn.failed) for turn in episode.turns]
