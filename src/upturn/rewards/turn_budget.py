from pydantic import PositiveInt

from upturn.records import Episode, Stop, Task
from upturn.rewards import Reward


class TurnBudget(Reward):
    """1 for finishing within the turns that the task's difficulty allows (SQL-Trail).

    The difficulty is the number of the task's tags that are in `hard_tags`. Beyond the listed allowances, the
    episode must succeed in fewer turns than `cap`. As in the paper, a quick wrong answer to an easier task earns too.
    """

    hard_tags: list[str] = ["join", "group", "order", "nested", "set"]
    allowances: list[PositiveInt] = [2, 3]
    cap: PositiveInt = 10

    def __call__(self, task: Task, episode: Episode) -> float | None:
        if episode.verdict is None:
            return None
        if (difficulty := sum(tag.rpartition("/")[2] in self.hard_tags for tag in task.tags)) < len(self.allowances):
            return float(episode.stop is Stop.DONE and len(episode.turns) <= self.allowances[difficulty])
        return float(episode.verdict.success and len(episode.turns) < self.cap)
