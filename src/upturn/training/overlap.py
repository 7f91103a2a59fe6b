"""Finding held-out questions in free text."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from upturn.records import Task

FIRST_WORDS = 4
# Words and signs, but no punctuation. Chinese, Japanese and Thai have no spaces, so each letter counts as a word.
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]|[^\W\u0e00-\u0e7f\u3040-\u9fff]+|[-+*/=<>^%]")


class HeldOut:
    """The questions of validation and test tasks, whatever their case, spacing and punctuation.

    One that a training task has too, such as a game's standing instruction, gives nothing away.
    """

    def __init__(self, tasks: Iterable[Task]) -> None:
        asked = [(_words(task.question), task.split == "train") for task in tasks]
        self._questions = {words for words, _ in asked if words} - {words for words, trains in asked if trains}
        self._lengths: dict[tuple[str, ...], set[int]] = defaultdict(set)
        for words in self._questions:
            self._lengths[words[:FIRST_WORDS]].add(len(words))

    def is_in(self, text: str) -> bool:
        """A question of a few words could be there by chance, so it counts only as the whole text."""
        if not self._questions:
            return False
        words = _words(text)
        return words in self._questions or any(
            words[start : start + length] in self._questions
            for start in range(len(words) - FIRST_WORDS + 1)
            for length in self._lengths.get(words[start : start + FIRST_WORDS], ())
        )


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))
