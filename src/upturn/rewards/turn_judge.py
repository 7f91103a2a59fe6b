from pydantic import Field

from upturn.records import Episode, Task
from upturn.rewards._judging import Judged, numbered_turns


class TurnJudge(Judged):
    """Another model's grade of each turn, from 0 to 1, in one request for the episode."""

    criteria: str = "Did the turn bring the assistant closer to what the user asked?"
    top: int = Field(10, ge=1, le=100)
    average: bool = False  # Divide by the number of turns, so that more of them do not earn more.
    signed: bool = False  # From -1 to 1, for use with no baseline.

    def __call__(self, task: Task, episode: Episode) -> list[float] | None:
        count = len(episode.turns)
        grades = self._ask(task, f"Grade each of the turns. {self.criteria}", numbered_turns(episode), count, self.top)
        return grades and [(2 * g - 1 if self.signed else g) / (count if self.average else 1) for g in grades]
