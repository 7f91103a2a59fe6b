"""Whether a new task repeats a known one in other words."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable

from upturn.hashing import digest
from upturn.records import Task

TELLING_CHARS = 24  # A reference this long, such as a query, is shared only by tasks that mean the same.


class KnownTasks:
    """Two tasks are one if they have the same words, or the same reference and either it or their words are telling."""

    def __init__(self, tasks: Iterable[Task], similarity: float) -> None:
        self._similarity = similarity
        self._by_words: dict[str, Task] = {}
        self._by_reference: dict[str, list[tuple[set[str], Task]]] = defaultdict(list)
        for task in sorted(tasks, key=lambda task: task.split == "train"):  # A held-out twin is found first.
            self.add(task)

    def add(self, task: Task) -> None:
        self._by_words.setdefault(digest(_words(task)), task)
        self._by_reference[_spelling(task)].append((set(_words(task)), task))

    def twin_of(self, task: Task) -> Task | None:
        words, reference = set(_words(task)), _spelling(task)
        twins = [
            known
            for its_words, known in self._by_reference.get(reference, ())
            if len(reference) >= TELLING_CHARS or len(words & its_words) >= self._similarity * len(words | its_words)
        ]
        twins += filter(None, [self._by_words.get(digest(_words(task)))])
        return min(twins, key=lambda twin: twin.split == "train", default=None)


def _words(task: Task) -> list[str]:
    return re.findall(r"\w+|[-+*/^<>=]", task.question.casefold())


def _spelling(task: Task) -> str:
    return "".join(json.dumps(task.reference, sort_keys=True).casefold().split())
