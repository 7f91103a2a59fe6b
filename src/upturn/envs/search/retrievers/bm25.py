import logging
import re
import sys
import unicodedata
from collections import defaultdict
from functools import cache
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import Stemmer  # type: ignore[import-not-found]
from pydantic import Field, field_validator

from upturn.envs.search.corpus import Corpus
from upturn.envs.search.passages import Passage
from upturn.envs.search.retrievers import Retriever, Search, best
from upturn.errors import InputError, suggestion

UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # Chinese and Japanese, where each character counts as a word.
_WORD = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")  # bm25s's own pattern loses the 7 of "Apollo 7".
_ACCENT = re.compile(r"[\u0300-\u036f]")


class Bm25(Retriever):
    """Lucene's BM25 over stemmed words, by bm25s. A passage that has no word of the query is never returned."""

    language: str | None = "english"  # Of the stemmer. None leaves words whole.
    k1: float = Field(default=0.9, ge=0)
    b: float = Field(default=0.4, ge=0, le=1)
    title_weight: int = Field(default=3, ge=0, le=10)  # How often a page's title counts in each of its passages.

    @field_validator("language")
    @classmethod
    def _has_a_stemmer(cls, language: str | None) -> str | None:
        if language is not None and language not in Stemmer.algorithms():
            raise ValueError(f"there is no stemmer for it; {suggestion(language, Stemmer.algorithms())}")
        return language

    def terms(self, text: str) -> list[str]:
        return self._stems(_words(text))

    def index(self, corpus: Corpus, folder: Path) -> None:
        vocabulary: dict[str, int] = defaultdict(count().__next__)
        id_of = cache(lambda word: vocabulary[self._stems([word])[0]])
        ids = [list(map(id_of, _words(p.title) * self.title_weight + _words(p.text))) for p in corpus.passages]
        if not vocabulary:
            raise InputError("env.source: no passage has a word in it")
        index = _bm25s().BM25(k1=self.k1, b=self.b)
        index.index((ids, dict(vocabulary)), show_progress=False)
        index.save(folder, show_progress=False)

    def open(self, corpus: Corpus, folder: Path) -> Search:
        index = _bm25s().BM25.load(folder, show_progress=False)

        def search(query: str, limit: int) -> list[Passage]:
            if not (ids := index.get_tokens_ids(self.terms(query))):
                return []
            scores = index.get_scores_from_ids(ids)
            found = np.flatnonzero(scores > 0)
            return [corpus.passages[found[place]] for place in best(scores[found], limit)]

        return search

    def _stems(self, words: list[str]) -> list[str]:
        """Threads must not share a stemmer."""
        return Stemmer.Stemmer(self.language, 0).stemWords(words) if self.language else words


@cache
def _bm25s() -> Any:
    """Without JAX, which it would start if that is installed, and which then takes three quarters of the GPU."""
    is_hidden = sys.modules.setdefault("jax.lax", None) is None  # type: ignore[arg-type]
    try:
        module = import_module("bm25s")
    finally:
        if is_hidden:
            sys.modules.pop("jax.lax", None)
    logging.getLogger("bm25s").setLevel(logging.WARNING)  # It sets its own to DEBUG.
    return module


def _words(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return _WORD.findall(text.casefold())
