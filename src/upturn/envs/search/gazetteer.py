"""The embedded default: a made-up country's people, towns, firms, books and ships, each with a short linked page.

Nothing in it can be known without searching. Its relations are known, so its questions are in plain English.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random

from upturn.envs.search.corpus import Corpus
from upturn.envs.search.graph import Fact, Graph, Wording
from upturn.envs.search.passages import Passage
from upturn.hashing import seed_of


def _list(words: str) -> list[str]:
    return words.split()


@dataclass(frozen=True)
class Relation:
    noun: str
    kind: str  # Of its value.
    statements: tuple[str, ...]
    questions: tuple[str, ...]  # Beside the one that is made from the noun.


def _relation(noun: str, kind: str, statements: str, questions: str) -> Relation:
    return Relation(noun, kind, tuple(statements.split("|")), tuple(questions.split("|")))


FOUNDING = _relation("founding year", "year", "Founded in {}|Dates from {}", "When was {} founded?")
RELATIONS = {
    "person": [
        _relation("birthplace", "town", "Born in {}|A native of {}", "Where was {} born?|Which town is {} from?"),
        _relation("employer", "firm", "Works for {}|Employed by {}", "Which firm employs {}?|Who does {} work for?"),
        _relation("teacher", "person", "Taught by {}|A pupil of {}", "Who taught {}?"),
        _relation("wedding year", "year", "Married in {}|Wed in {}", "When did {} marry?"),
    ],
    "town": [
        _relation("mayor", "person", "Its mayor is {}|Governed by {}", "Who governs {}?"),
        _relation("market town", "town", "Trades at {}|Its market is in {}", "Where does {} trade?"),
        _relation("river", "name", "Lies on the {}|The {} flows by", "Which river flows by {}?"),
        FOUNDING,
    ],
    "firm": [
        _relation("owner", "person", "Owned by {}|Belongs to {}", "Who owns {}?"),
        _relation("home town", "town", "Based in {}|Its office is in {}", "Where is {} based?"),
        _relation("supplier", "firm", "Buys from {}|Supplied by {}", "Which firm supplies {}?"),
        FOUNDING,
    ],
    "book": [
        _relation("author", "person", "Written by {}|Its author is {}", "Who wrote {}?"),
        _relation("publisher", "firm", "Published by {}|Sold by {}", "Which firm published {}?"),
        _relation("setting", "town", "Set in {}|Takes place in {}", "Where is {} set?"),
        _relation("printing year", "year", "Printed in {}|Came out in {}", "When was {} printed?"),
    ],
    "ship": [
        _relation("captain", "person", "Commanded by {}|Its captain is {}", "Who commands {}?"),
        _relation("builder", "firm", "Built by {}|Made by {}", "Which firm built {}?"),
        _relation("port", "town", "Sails from {}|Docks at {}", "Where does {} sail from?"),
        _relation("launch year", "year", "Launched in {}|Afloat since {}", "When was {} launched?"),
    ],
}
NOUNS = {
    "person": _list("baker doctor farmer judge lawyer nurse painter pilot poet sailor singer tailor"),
    "town": _list("borough capital city colony hamlet harbor outpost parish resort spa suburb village"),
    "firm": _list("agency bank brewery dairy factory foundry mill mine shop studio vineyard workshop"),
    "book": _list("comedy diary epic fable legend memoir mystery novel romance saga satire thriller"),
    "ship": _list("barge cruiser cutter ferry frigate liner schooner sloop steamer tanker trawler yacht"),
}
ADJECTIVES = _list(
    "bold bright busy calm charming cheerful curious dull famous fine forgotten gloomy grand great humble little "
    "lively lonely lucky modern modest noble noisy plain pleasant poor popular proud quiet remarkable rich "
    "rough serious simple small splendid strange sturdy tidy wild"
)
FIRST_NAMES = _list(
    "Ada Alan Anna Ben Carl Clara Dan Eva Emil Frank Grace Hans Helen Ida Ivan Jane Karl Kate Leo Lucy Maria Max "
    "Nina Omar Paul Peter Rosa Ruth Sam Sara Tom Vera"
)
BEGINNINGS = _list(
    "Al Ash Bar Bel Bran Cal Car Cor Dal Dun El Fal Fen Gar Glen Hal Har Kel Kin Lan Lin Mal Mar Mor Nor Or Pal "
    "Pen Ram Red Ros Sal Sel Tal Tor Val Ver Wal Wes Win Ar Bro Del Fer Gal Hol Mon Ner Sil Tar"
)
ENDINGS = {
    "person": _list("son man ley ner ton ini ova ez ard ett berg ski"),
    "town": _list("ford by wick ham port field bury dale mouth stead burg ville"),
    "firm": _list("co tex corp ix ware tron ex com tech max line works"),
    "book": _list("iad ia ium ica ology ana esis ion etta ique ory ence"),
    "ship": _list("wind star wing ora ella fish bird wave ina ette runner light"),
    "name": _list("water brook flow run"),
}
MAX_PAGES = len(NOUNS) * len(ADJECTIVES) * 12  # Each page has a description of its own.


class Gazetteer(Graph):
    def __init__(self, pages: int, seed: int) -> None:
        rng = Random(seed_of(seed, "gazetteer"))
        names = {kind: _names(kind, pages // len(NOUNS), rng) for kind in ENDINGS}
        names["year"] = [str(year) for year in range(1700, 2000)]
        self._facts: dict[str, list[Fact]] = {}
        self._descriptions: dict[str, str] = {}
        passages = []
        for kind, nouns in NOUNS.items():
            described = rng.sample([" ".join(pair) for pair in product(ADJECTIVES, nouns)], len(names[kind]))
            for page, description in zip(names[kind], described, strict=True):
                facts = self._facts[page] = list(_draw_facts(page, kind, names, rng))
                self._descriptions[page] = description
                passages.append(Passage(page, " ".join([f"A {description}.", *(fact.quote for fact in facts)])))
        self.corpus = Corpus(passages)

    def facts(self, page: str) -> Sequence[Fact]:
        return self._facts[page]

    def question(self, walk: Sequence[Fact], rng: Random, *, blurred: bool) -> Wording:
        name = subject = walk[0].page
        if blurred:
            name = self._descriptions[name]
            subject = f"the {name}"
        for fact in walk[:-1]:
            # Only the innermost may be a possessive: "the mayor of X's birthplace" must have one reading.
            is_possessive = fact is walk[0] and rng.random() < 0.3
            subject = f"{subject}'s {fact.relation}" if is_possessive else f"the {fact.relation} of {subject}"
        return Wording(_ask(walk[-1], rng).format(subject), [name, *(fact.value for fact in walk[:-1])])

    def follow_up(self, known: Fact, fact: Fact, rng: Random) -> Wording:
        asked = _ask(fact, rng)
        return Wording(asked.format(f"that {known.kind}"), [asked.format(known.value)])


def _names(kind: str, count: int, rng: Random) -> list[str]:
    every = ["".join(pair) for pair in product(BEGINNINGS, ENDINGS[kind])]
    names = rng.sample(every, min(count, len(every)))
    return [f"{rng.choice(FIRST_NAMES)} {name}" for name in names] if kind == "person" else names


def _draw_facts(page: str, kind: str, names: dict[str, list[str]], rng: Random) -> Iterator[Fact]:
    taken = {page}
    for relation in rng.sample(RELATIONS[kind], len(RELATIONS[kind])):
        while (value := rng.choice(names[relation.kind])) in taken:
            pass
        taken.add(value)
        stated = rng.choice(relation.statements).format(value) + "."
        yield Fact(page, relation.noun, value, relation.kind, stated, value if relation.kind in NOUNS else None)


def _ask(fact: Fact, rng: Random) -> str:
    relation = next(r for relations in RELATIONS.values() for r in relations if r.noun == fact.relation)
    plain = f"{'Who' if fact.kind == 'person' else 'What'} is the {fact.relation} of {{}}?"
    return rng.choice([plain, rng.choice(relation.questions)])
