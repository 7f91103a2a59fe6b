"""Exact match and word F1, by the rules of SQuAD, HotpotQA and Search-R1, so that figures can be compared."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

# The published scorers drop only ASCII's, but word processors curl quotes and lengthen dashes.
NO_PUNCTUATION = str.maketrans("", "", string.punctuation + "‘’“”–—")
CLOSED_ANSWERS = {"yes", "no", "noanswer"}


def normalise(text: str) -> str:
    lower = unicodedata.normalize("NFC", text).lower()
    words = re.sub(r"\b(?:a|an|the)\b", " ", lower.translate(NO_PUNCTUATION)).split()
    # The published scorers leave nothing of "The The" or "!!!", which an empty answer then matches.
    return " ".join(words or lower.split())


def gold_answers(reference: str | Sequence[str]) -> list[str]:
    return [reference] if isinstance(reference, str) else list(reference)


def exact_match(answer: str, golds: Sequence[str]) -> bool:
    return normalise(answer) in map(normalise, golds)


def f1(answer: str, golds: Sequence[str]) -> float:
    """With the nearest gold answer. Yes and no are right or wrong as a whole."""
    given, best = normalise(answer), 0.0
    for gold in map(normalise, golds):
        if given == gold or not CLOSED_ANSWERS & {given, gold}:
            ours, theirs = Counter(given.split()), Counter(gold.split())
            best = max(best, 2 * (ours & theirs).total() / max(ours.total() + theirs.total(), 1))
    return best


def contains(text: str, phrases: Sequence[str]) -> bool:
    """Whether any of the phrases is in the text as whole words, whatever the case and the punctuation."""
    spaced = _spaced(text)
    return any(words in spaced for words in map(_spaced, phrases) if words.strip())


@lru_cache(maxsize=8192)  # Synthesis looks through the same passages again and again.
def _spaced(text: str) -> str:
    return " " + " ".join(re.findall(r"\w+", unicodedata.normalize("NFC", text).casefold())) + " "
