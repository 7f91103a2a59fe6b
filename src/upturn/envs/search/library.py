"""The stored corpus and its index, as all episodes of a process share them."""

import threading
from functools import lru_cache
from itertools import islice
from pathlib import Path

from upturn.envs.search.corpus import Corpus, bare, key_of
from upturn.envs.search.passages import Passage
from upturn.envs.search.retrievers import Retriever, Search
from upturn.errors import InputError

INDEX = "index"
NO_PASSAGES = "there are no passages; name a corpus as env.source and the questions as env.questions, or use a server"
REMEMBERED_QUERIES = 4096
GRAPH_DEPTH = 2


class Library:
    """It loads at the first use, so grading answers never pays for an index."""

    def __init__(self, assets: Path, retriever: Retriever, passage_chars: int) -> None:
        self.assets, self.retriever, self.passage_chars = assets, retriever, passage_chars
        self.search = lru_cache(REMEMBERED_QUERIES)(self._search)  # The episodes of a group ask much the same.
        self._lock = threading.RLock()
        self._corpus: Corpus | None = None
        self._opened: Search | None = None

    @property
    def corpus(self) -> Corpus:
        with self._lock:
            self._corpus = self._corpus or Corpus.load(self.assets)
            return self._corpus

    def page(self, title: str, top_k: int) -> list[Passage]:
        """Of a page that only a server has, whatever a search for its title finds of it."""
        if found := self.corpus.find(title):
            return self.corpus.pages[found]
        if self.retriever.needs_corpus:
            return []
        return [p for p in self.search(title, top_k) if key_of(title) in (key_of(p.title), key_of(bare(p.title)))]

    def neighbourhood(self, query: str, limit: int) -> list[Passage]:
        """Breadth first along the links, from the pages that the query names, or else from its best passage."""
        corpus = self.corpus
        named = [page] if (page := corpus.find(query)) else [mention.page for mention in corpus.mentions(query)]
        level = [corpus.pages[page][0] for page in named] or self.search(query, 1)
        found = dict.fromkeys(level)
        for _ in range(GRAPH_DEPTH):
            linked = (corpus.pages[mention.page][0] for passage in level for mention in corpus.mentions(passage.text))
            level = list(islice((passage for passage in linked if passage not in found), limit))
            found |= dict.fromkeys(level)
        return list(found)[:limit]

    def _search(self, query: str, limit: int) -> list[Passage]:
        with self._lock:
            if self._opened is None:
                if self.retriever.needs_corpus and not self.corpus.passages:
                    raise InputError(NO_PASSAGES)
                self._opened = self.retriever.open(self.corpus, self.assets / INDEX)
        # A server's passages, or those of the user's own retriever, can be of any length.
        return [self._shortened(passage) for passage in self._opened(query, limit)[:limit]]

    def _shortened(self, passage: Passage) -> Passage:
        fits = len(passage.text) <= self.passage_chars
        return passage if fits else Passage(passage.title, passage.text[: self.passage_chars] + "...")
