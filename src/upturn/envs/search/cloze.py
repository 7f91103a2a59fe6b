"""The graph of any corpus, with no model: a fact is a name, date or number, and its clue the words around it."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from random import Random

from upturn.envs.problems import Unusable
from upturn.envs.search.corpus import UNTITLED, Corpus, bare, key_of
from upturn.envs.search.graph import Fact, Graph, Wording
from upturn.envs.search.matching import contains
from upturn.envs.search.passages import Passage, sentences
from upturn.envs.search.retrievers import Search
from upturn.envs.search.spans import blur, content_words, spans_of

BLANK = "___"
NOT_PROSE = re.compile(rf"{BLANK}|[{{}}=<>`\\]|//|::|^(?:[^;]*; ){{2}}.*[^.]$")  # Code, and the rows of tables.
WINDOWS = ((18, 8), (9, 4), (6, 2), (4, 1), (3, 0))  # Words before the blank and after it.
CANDIDATES = 12  # The passages that are looked through for others with a clue or a name.
MAX_SHARERS = 4  # A name on more other pages than this is no link to them.
MAX_VALUE_CHARS = 60
MAX_CLUE_CHARS = 300
UNKNOWNS = "XYZWVUTS"
SAYS = ("says", "has the words", "contains")
ASKING = ("What fills the blank?", "Which {kind} is missing?", "Give the missing {kind}.", "What goes in the blank?")


@dataclass(frozen=True, kw_only=True)
class Clued(Fact):
    clues: tuple[str, ...]  # The widest first. Each fits only this value on its page.
    passage: Passage


@dataclass
class _Page:
    facts: list[Clued] = field(default_factory=list)
    by_passage: dict[Passage, list[Clued]] = field(default_factory=dict)
    values: dict[str, str] = field(default_factory=dict)  # By clue.

    def add(self, fact: Clued) -> None:
        self.facts.append(fact)
        self.by_passage.setdefault(fact.passage, []).append(fact)
        self.values[fact.clues[-1]] = fact.value


class Cloze(Graph):
    """A fact leads to the page that its value links to or is the title of, or else to the few that share the name."""

    def __init__(self, corpus: Corpus, search: Search) -> None:
        self.corpus, self.search = corpus, search
        self._page = lru_cache(maxsize=4096)(self._read)

    def facts(self, page: str) -> Sequence[Clued]:
        return self._page(page).facts

    def onward(self, fact: Fact) -> Sequence[Fact]:
        if fact.link:
            return self.facts(fact.link)
        if fact.kind != "code" and (fact.kind != "name" or " " not in fact.value):  # One word is too often a namesake.
            return []
        found = self.search(fact.value, CANDIDATES)
        sharing = [passage for passage in found if fact.value in passage.text and contains(passage.text, [fact.value])]
        pages = list(dict.fromkeys(passage.title for passage in sharing if passage.title != fact.page))
        if len(pages) > MAX_SHARERS or len(sharing) == CANDIDATES:
            return []
        others = [other for p in sharing if p.title in pages for other in self._page(p.title).by_passage.get(p, ())]
        # The question does not say which of the pages is meant, so the clue must have one value on all of them.
        return [
            other
            for other in others
            if all(self._page(page).values.get(other.clues[-1], other.value) == other.value for page in pages)
        ]

    def question(self, walk: Sequence[Fact], rng: Random, *, blurred: bool) -> Wording:
        first = _clued(walk[0])
        if blurred or first.page.startswith(UNTITLED):
            if len([*content_words(first.clues[0])]) < 3 or self._fits_another_page(first.clues[0], first.page):
                raise Unusable("the blurred clue fits several pages")
            places, clues, names = ["Some page"], [first.clues[0]], [""]
        else:
            places, clues, names = [f"The page on {first.page}"], [first.relation], [bare(first.page)]
        for known, fact, unknown in zip(walk, walk[1:], UNKNOWNS, strict=False):
            places.append(_place(known, unknown))
            clues.append(self._vague(_clued(fact)))
            names.append(known.value)
        blanks, says = [*UNKNOWNS[: len(walk) - 1], BLANK], rng.choice(SAYS)
        told = [f'{p} {says} "{c.replace(BLANK, b)}".' for p, c, b in zip(places, clues, blanks, strict=True)]
        asked = rng.choice(ASKING).format(kind=walk[-1].kind)
        return Wording(" ".join([*told, asked]), list(map(_query, names, clues)))

    def follow_up(self, known: Fact, fact: Fact, rng: Random) -> Wording:
        clue, asked = self._vague(_clued(fact)), rng.choice(ASKING).format(kind=fact.kind)
        return Wording(f'{_place(known, "that")} {rng.choice(SAYS)} "{clue}". {asked}', [_query(known.value, clue)])

    def _vague(self, fact: Clued) -> str:
        """The widest clue that does not single out its page. One that did would make the hops before it needless."""
        for clue in fact.clues[fact.clues.index(fact.relation) :]:
            if self._fits_another_page(clue, fact.page):
                return clue
        raise Unusable("shortcut: a later clue singles out its page")

    def _fits_another_page(self, clue: str, page: str) -> bool:
        words = key_of(" ".join(content_words(clue))).split()
        others = (passage for passage in self.search(" ".join(words), CANDIDATES) if passage.title != page)
        return any(set(words) <= set(key_of(passage.text).split()) for passage in others)

    def _read(self, page: str) -> _Page:
        found = list(self._candidates(page))
        fillers = defaultdict(set)
        for fact in found:
            for clue in fact.clues:
                fillers[clue.casefold()].add(fact.value)
        kept, own = _Page(), key_of(bare(page)).split()
        for fact in found:
            fitting = [clue for clue in fact.clues if len(fillers[clue.casefold()]) == 1 and _is_a_clue(clue)]
            is_own_name = fact.link == page or (not fact.link and set(key_of(fact.value).split()) & set(own))
            if fitting and not is_own_name and 1 < len(fact.value) <= MAX_VALUE_CHARS:
                usual = next((clue for clue in fitting if clue in fact.clues[1:]), fitting[0])
                kept.add(replace(fact, clues=tuple(fitting), relation=usual))
        return kept

    def _candidates(self, page: str) -> Iterator[Clued]:
        for passage in self.corpus.pages[page]:
            for sentence in map(str.strip, sentences(passage.text)):
                spans = [] if NOT_PROSE.search(sentence) else spans_of(sentence, self.corpus)
                for span in spans:
                    before, after = blur(sentence, spans, span)
                    clues = tuple(_window(before, after, *window) for window in WINDOWS)
                    quote = sentence[max(span.start - 20, 0) : span.end]
                    yield Clued(page, "", span.value, span.kind, quote, span.link, clues=clues, passage=passage)


def _window(before: str, after: str, left: int, right: int) -> str:
    """What touches the blank, such as a bracket, counts as no word. A blank that begins a sentence needs more after."""
    lefts, rights = before.split(" "), after.split(" ")
    kept = lefts[-left - 1 :]
    text = " ".join(kept) + BLANK + " ".join(rights[: right + 1 + min(left + 1 - len(kept), 3)])
    return re.sub(r'["“”]', "", text).rstrip(".,;: ")


def _is_a_clue(clue: str) -> bool:
    return len(clue) <= MAX_CLUE_CHARS and any(len(word) > 2 for word in content_words(clue))


def _clued(fact: Fact) -> Clued:
    assert isinstance(fact, Clued)
    return fact


def _place(known: Fact, name: str) -> str:
    return f"The page on {name}" if known.link else f"Another page that mentions {name}"


def _query(name: str, clue: str) -> str:
    return " ".join([name, *content_words(clue)]).strip()
