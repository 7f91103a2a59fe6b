from pydantic import Field

from upturn.parts import Options
from upturn.records import Episode, Task
from upturn.rewards._judging import Judged

CRITERIA = "Did it do what the user asked?"


class Example(Options):
    episode: str
    grade: int = Field(ge=0)


class Judge(Judged):
    """Another model's grade of the whole episode, from 0 to 1."""

    criteria: str = CRITERIA
    top: int = Field(10, ge=1, le=100)  # The best grade that the model can give. 1 makes it yes or no.
    examples: list[Example] = []

    def __call__(self, task: Task, episode: Episode) -> float | None:
        shown = "".join(f"\nAn example of the grade {example.grade}: {example.episode}" for example in self.examples)
        grades = self._ask(task, self.criteria + shown, {"conversation": episode.conversation}, 1, self.top)
        return None if grades is None else grades[0]
