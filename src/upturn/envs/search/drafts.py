"""A small knowledge base with one flaw in it, and the fixed reader that answers from it (DeepRefine)."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import Any, NamedTuple

from upturn.envs.problems import Unusable
from upturn.envs.search.corpus import Corpus, key_of
from upturn.envs.search.graph import Fact, Graph
from upturn.envs.search.matching import normalise

FLAWS = ("gap", "error", "duplicate")
PAGES_FOR_A_DECOY = 8


class Triple(NamedTuple):
    subject: str
    relation: str
    value: str

    def __str__(self) -> str:
        return " | ".join(self)

    @property
    def key(self) -> tuple[str, ...]:
        return key_of(self.subject), " ".join(self.relation.casefold().split()), normalise(self.value)


def flawed_draft(walk: Sequence[Fact], graph: Graph, corpus: Corpus, rng: Random) -> tuple[str, dict[str, Any]]:
    """The kind of flaw, and a task's input: the walk's facts with one of them missing, wrong or there twice."""
    subjects = [walk[0].page, *(fact.value for fact in walk[:-1])]
    sound = [_triple(subject, fact.relation, fact.value) for subject, fact in zip(subjects, walk, strict=True)]
    flaw, place = rng.choice(FLAWS), rng.randrange(len(walk))
    draft = [triple for number, triple in enumerate(sound) if number != place or flaw == "duplicate"]
    if flaw != "gap":
        draft.append(_triple(*sound[place][:2], _decoy(walk, place, graph, corpus, rng)))
    return flaw, {"draft": sorted(map(list, draft)), "sound": list(map(list, sound))}


def _triple(*parts: str) -> Triple:
    return Triple(*(part.replace("|", ";") for part in parts))


def _decoy(walk: Sequence[Fact], place: int, graph: Graph, corpus: Corpus, rng: Random) -> str:
    taken = {normalise(text) for fact in walk for text in (fact.page, fact.value)}
    for passage in rng.choices(corpus.passages, k=PAGES_FOR_A_DECOY):
        for fact in graph.facts(passage.title):
            if fact.kind == walk[place].kind and normalise(fact.value) not in taken:
                return fact.value
    raise Unusable("no wrong value to plant")


def consult(base: Iterable[Triple], subject: str, relations: Sequence[str]) -> tuple[list[Triple], str]:
    """The facts that the reader meets as it follows the relations, and its answer. With none or two, it gives up."""
    by_key, met = {triple.key: triple for triple in base}, []
    for relation in relations:
        wanted = Triple(subject, relation, "?")
        found = [triple for key, triple in by_key.items() if key[:2] == wanted.key[:2]]
        met += found or [wanted]
        if len(found) != 1:
            return met, ""
        subject = found[0].value
    return met, subject
