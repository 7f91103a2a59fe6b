"""What synthesis walks over: the facts of a corpus's pages, which lead to other pages, and their wording."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class Fact:
    page: str
    relation: str  # What the value is to the page: a noun, or the words around a blank.
    value: str
    kind: str  # Of the value, such as "year".
    quote: str  # The words of the page that state it.
    link: str | None = None  # The page that the value stands for.

    @property
    def key(self) -> str:
        return f"{self.page}\n{self.value}"


@dataclass(frozen=True)
class Wording:
    question: str
    queries: list[str]  # One for each fact.


class Graph(ABC):
    """A wording that cannot be had raises `Unusable`, with the reason."""

    @abstractmethod
    def facts(self, page: str) -> Sequence[Fact]:
        """Those that can be asked for with only one answer."""

    def onward(self, fact: Fact) -> Sequence[Fact]:
        """The facts that can be looked up once this one's value is known."""
        return self.facts(fact.link) if fact.link else []

    @abstractmethod
    def question(self, walk: Sequence[Fact], rng: Random, *, blurred: bool) -> Wording:
        """It asks for the last value, and gives none of the others. With `blurred`, it does not name the first page."""

    @abstractmethod
    def follow_up(self, known: Fact, fact: Fact, rng: Random) -> Wording:
        """In a conversation whose last answer was the known fact's value. Its query can stand alone."""
