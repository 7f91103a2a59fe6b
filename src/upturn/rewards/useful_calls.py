from pydantic import PositiveInt

from upturn.records import Episode, Task
from upturn.rewards._judging import Judged, numbered_turns

INSTRUCTION = "Grade each of the turns: 1 if it looked for something new and to the point, and 0 if it was redundant."


class UsefulCalls(Judged):
    """A judge labels the calls before the last. A success earns less for redundant ones, down to a half, and a failure
    earns up to 0.4 for having more useful than redundant ones (Fathom).
    """

    enough: PositiveInt = 8  # The surplus at which a failure earns all of that.

    def __call__(self, task: Task, episode: Episode) -> float | None:
        if episode.verdict is None:
            return None
        case, count = numbered_turns(episode), max(len(episode.turns) - 1, 0)
        case["turns"].pop(count + 1, None)
        if (useful := self._ask(task, INSTRUCTION, case, count, 1)) is None:
            return None
        if episode.verdict.success:
            return max(sum(useful) / count, 0.5) if count else 1.0
        return 0.4 * min((2 * sum(useful) - count) / self.enough, 1.0)
