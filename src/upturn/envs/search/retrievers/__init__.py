"""Retrievers find the passages for a query. `env.retriever` names one of this folder, or `module:Class`."""

from abc import abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from upturn.envs.search.corpus import Corpus
from upturn.envs.search.passages import Passage
from upturn.parts import Part

Search = Callable[[str, int], list[Passage]]  # At most so many, the best first. Many threads may call it.


class Retriever(Part):
    package: ClassVar[str] = __name__
    needs_corpus: ClassVar[bool] = True  # False if it has passages of its own.

    def index(self, corpus: Corpus, folder: Path) -> None:
        """Write what `open` needs into an empty folder, which is stored with the tasks."""

    @abstractmethod
    def open(self, corpus: Corpus, folder: Path) -> Search:
        """It is called once in each process, at the first search."""

    def revision(self) -> Any:
        """A JSON value that changes when something does that `index` rests on, other than options and corpus."""
        return None

    def check(self) -> None:
        """Raise an `InputError` if this machine lacks something that searching needs."""


def best(scores: NDArray[np.floating[Any]], count: int) -> list[int]:
    """The places of the highest scores. Ties go to the earlier place, which a partial sort would leave to chance."""
    if len(scores) <= count:
        places = np.arange(len(scores))
    else:
        least = np.partition(scores, -count)[-count]
        places = np.concatenate([np.flatnonzero(scores > least), np.flatnonzero(scores == least)[:count]])
    return [int(place) for place in places[np.argsort(-scores[places], kind="stable")[:count]]]
