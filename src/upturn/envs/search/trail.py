"""The evidence for a task's answer, which the teacher follows and the verdict gives partial credit for."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from upturn.envs.search.passages import Passage
from upturn.hashing import digest
from upturn.records import Task

BETWEEN_PASSAGES = "\n\n"


@dataclass(frozen=True)
class Step:
    page: str
    quote: str  # Words of the passage that is needed. With none, any passage of the page will do.
    query: str  # What the teacher searches for. It has only words that the agent has seen by then.

    def is_in(self, passage: Passage) -> bool:
        return passage.title == self.page and self.quote in passage.text

    def is_shown(self, observed: str) -> bool:
        return any(
            text.startswith(f"{self.page}: ") and self.quote in text for text in observed.split(BETWEEN_PASSAGES)
        )


def with_trail(steps: Sequence[Step], reference: Any) -> dict[str, Any]:
    """For a task's input."""
    return {"trail": [asdict(step) for step in steps], "leads_to": digest(reference)} if steps else {}


def trail_of(task: Task) -> list[Step]:
    """A task that a model made from another has that one's input, whose trail leads somewhere else."""
    is_own = task.input.get("leads_to") == digest(task.reference)
    return [Step(**step) for step in task.input["trail"]] if is_own else []
