"""A corpus: passages that belong to titled pages, and the links between those."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from upturn.envs.search.passages import LINK, Passage
from upturn.store.parquet import read_table, write_table
from upturn.store.schemas import TEXT, Table

PASSAGES = Table("passages", {"title": TEXT, "text": TEXT})
UNTITLED = "#"  # Begins the title of a page that came with none.
MAX_TITLE_WORDS = 10
WORD = re.compile(r"\w+")


class Mention(NamedTuple):
    start: int
    end: int
    page: str


def bare(title: str) -> str:
    """Without what tells it from its namesakes, as in "Dune (novel)"."""
    return re.sub(r" \([^()]*\)$", "", title)


def key_of(name: str) -> str:
    return " ".join(WORD.findall(name.replace("_", " ").casefold()))


class Corpus:
    def __init__(self, passages: Iterable[Passage]) -> None:
        """Pages are sorted, so that the order of files and rows changes nothing. A repeated passage is kept once."""
        self.passages = sorted(dict.fromkeys(passages), key=lambda passage: passage.title)
        self.pages: dict[str, list[Passage]] = {}
        for passage in self.passages:
            self.pages.setdefault(passage.title, []).append(passage)

    def save(self, assets: Path) -> None:
        write_table(PASSAGES.file(assets), PASSAGES, ({"title": p.title, "text": p.text} for p in self.passages))

    @classmethod
    def load(cls, assets: Path) -> Self:
        return cls(Passage(**row) for row in read_table(PASSAGES.file(assets), PASSAGES))

    def find(self, name: str) -> str | None:
        """The page that a name can only mean."""
        return name if name in self.pages else self._names.get(key_of(name))

    def mentions(self, text: str) -> Iterator[Mention]:
        """Links, and titles that the text spells out. Of titles that overlap, the first and longest counts."""
        start = 0
        for found in LINK.finditer(text):
            yield from self._spelt_out(text, start, found.start())
            if page := self.find(found[1]):
                yield Mention(*found.span(), page)
            start = found.end()
        yield from self._spelt_out(text, start, len(text))

    def _spelt_out(self, text: str, start: int, end: int) -> Iterator[Mention]:
        words, taken = list(WORD.finditer(text, start, end)), 0
        keys = [word[0].casefold() for word in words]
        for first, word in enumerate(words):
            if first < taken:
                continue
            for last in range(min(first + self._longest.get(keys[first], 0), len(words)), first, -1):
                page, said = self._names.get(" ".join(keys[first:last])), text[word.start() : words[last - 1].end()]
                # "the end" does not mean the page "The End", nor "Chicago" the page "Chicago (band)".
                if page and _is_written_as_a_name(said, page) and (last - first > 1 or bare(page) == page):
                    yield Mention(word.start(), words[last - 1].end(), page)
                    taken = last
                    break

    @cached_property
    def _names(self) -> dict[str, str]:
        names: dict[str, str] = {}
        for name_of in (bare, str):  # A whole title wins over another's short form.
            meanings = defaultdict(list)
            for title in self.pages:
                meanings[key_of(name_of(title))].append(title)
            names |= {key: titles[0] for key, titles in meanings.items() if key and len(titles) == 1}
        return names

    @cached_property
    def _longest(self) -> dict[str, int]:
        """The most words of any title that begins with a word."""
        longest: dict[str, int] = {}
        for key, title in self._names.items():
            if len(words := key.split()) <= MAX_TITLE_WORDS and not title.startswith(UNTITLED):
                longest[words[0]] = max(longest.get(words[0], 0), len(words))
        return longest


def _is_written_as_a_name(said: str, title: str) -> bool:
    has_letters = any(character.isalpha() for character in said)
    is_phrase = " " in said and title[1:] == title[1:].lower()
    return has_letters and len(said) > 2 and (is_phrase or not said.islower())
