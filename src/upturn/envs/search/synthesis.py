"""Questions of several hops from walks over a corpus's links, after DeepDive, without those that have a shortcut."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice, pairwise
from random import Random
from typing import Any

from upturn.envs.problems import Problem, Unusable
from upturn.envs.search.corpus import Corpus
from upturn.envs.search.drafts import flawed_draft
from upturn.envs.search.graph import Fact, Graph, Wording
from upturn.envs.search.matching import contains, normalise
from upturn.envs.search.options import TaskOptions
from upturn.envs.search.retrievers import Search
from upturn.envs.search.trail import Step, with_trail
from upturn.hashing import digest, seed_of
from upturn.tasks import split_by_hash

TRIES_PER_QUESTION = 12
TRIES_PER_PASSAGE = 40  # What a small corpus has to give has been found by then.
MAX_FAILURES_IN_A_ROW = 400  # The corpus has hardly any more walks of this length.
FACTS_TRIED, LINKS_TRIED = 40, 6  # At each hop. A manual is one page, with thousands of facts.
COMMON_ANSWER_SHARE = 0.03


@dataclass
class Synthesis:
    options: TaskOptions
    corpus: Corpus
    graph: Graph
    search: Search
    dropped: Counter[str]
    _asked: set[str] = field(default_factory=set)

    def problems(self) -> list[Problem]:
        """Long walks go first, since they are the scarce ones. Shorter ones make up for any that are lacking."""
        found: list[Problem] = []
        lengths = sorted(set(self.options.hops), reverse=True)
        for done, hops in enumerate(lengths):
            found += self._of_length(hops, (self.options.walks - len(found)) // (len(lengths) - done))
        found.sort(key=lambda problem: digest(problem.family))
        most, given, kept = max(1, int(COMMON_ANSWER_SHARE * len(found))), Counter[str](), []
        for problem in found:
            given[answer := normalise(problem.reference)] += 1
            if given[answer] <= most:
                kept.append(problem)
            else:
                self.dropped["common answer"] += 1
        return kept

    def _of_length(self, hops: int, wanted: int) -> Iterator[Problem]:
        rng, passages = Random(seed_of(self.options.seed, "walks", hops)), self.corpus.passages
        tries, failures = min(TRIES_PER_QUESTION * wanted, TRIES_PER_PASSAGE * len(passages)), 0
        for start in islice(cycle(rng.sample(passages, min(tries, len(passages)))), tries):
            try:
                walk = self._walk(start.title, hops, rng)
                problem = self._problem(walk, rng)
            except Unusable as reason:
                self.dropped[str(reason)] += 1
                if (failures := failures + 1) == MAX_FAILURES_IN_A_ROW:
                    return
                continue
            failures = 0
            self._asked.add(walk[-1].key)
            yield problem
            if not (wanted := wanted - 1):
                return

    def _walk(self, page: str, hops: int, rng: Random) -> list[Fact]:
        """It passes only through training facts, so no held-out answer is ever a demonstration's query."""
        walk: list[Fact] = []
        choices = _some(self.graph.facts(page), rng)
        while len(walk) < hops - 1:
            for fact in choices[:LINKS_TRIED]:
                been = {fact.page, *(earlier.page for earlier in walk)}
                onward = _some(self.graph.onward(fact), rng) if self._is_for_training(fact) else []
                if onward := [other for other in onward if other.page not in been]:
                    walk, choices = [*walk, fact], onward
                    break
            else:
                raise Unusable("dead end")
        if not (choices := [fact for fact in choices if fact.kind != "alias"]):
            raise Unusable("dead end")
        if not (fresh := [fact for fact in choices if fact.key not in self._asked]):
            raise Unusable("repeated")
        return [*walk, fresh[0]]

    def _is_for_training(self, fact: Fact) -> bool:
        return split_by_hash(digest(fact.key), self.options.validation_share, self.options.test_share) == "train"

    def _problem(self, walk: list[Fact], rng: Random) -> Problem:
        blurred, family, answer = rng.random() < self.options.blurred_share, walk[-1].key, walk[-1].value
        given: dict[str, Any] = {}
        if rng.random() < self.options.conversation_share:
            history, wording = self._conversation(walk, rng, blurred=blurred)
            rewrite = wording.queries[0] if len(walk) > 1 else wording.question
            given, tags = {"history": history, "rewrite": rewrite}, ["follow_up" if len(walk) > 1 else "new_topic"]
            if contains(" ".join(history), [answer]):
                raise Unusable("shortcut: the question gives a value away")
        else:
            wording = self.graph.question(walk, rng, blurred=blurred)
            tags = [f"{len(walk)}_hop", *["blurred"] * blurred]
        to_find = walk[-len(wording.queries) :]
        steps = [Step(fact.page, fact.quote, query) for fact, query in zip(to_find, wording.queries, strict=True)]
        self._require_no_shortcut(walk, wording.question, steps[-1])
        if not all(self._finds(step.query, step) for step in steps):
            raise Unusable("a search does not find it")
        if self.options.job == "refine":
            flaw, given = flawed_draft(walk, self.graph, self.corpus, rng)
            tags = [tags[0], flaw]
        return Problem(wording.question, answer, given | with_trail(steps, answer), tuple(tags), family)

    def _conversation(self, walk: Sequence[Fact], rng: Random, *, blurred: bool) -> tuple[list[str], Wording]:
        """The earlier hops are earlier turns. A walk of one hop follows a turn about something else."""
        if len(walk) == 1:
            other = self._walk(rng.choice(self.corpus.passages).title, 1, rng)
            if not self._is_for_training(other[0]):
                raise Unusable("in a held-out split")
            turns, facts = [self.graph.question(w, rng, blurred=blurred) for w in (other, walk)], other
        else:
            turns, facts = [self.graph.question(walk[:1], rng, blurred=blurred)], [*walk[:-1]]
            turns += [self.graph.follow_up(known, fact, rng) for known, fact in pairwise(walk)]
        said = [text for turn, fact in zip(turns, facts, strict=False) for text in (turn.question, fact.value)]
        return said, turns[-1]

    def _require_no_shortcut(self, walk: Sequence[Fact], question: str, last: Step) -> None:
        if contains(question, [fact.value for fact in walk]):
            raise Unusable("shortcut: the question gives a value away")
        for place, fact in enumerate(walk[:-1]):
            later = [other.value for other in walk[place + 1 :]]
            if any(contains(str(passage), later) for passage in self.corpus.pages[fact.page]):
                raise Unusable("shortcut: an earlier page has a later value")
        if len(walk) > 1 and self._finds(question, last):
            raise Unusable("shortcut: one search finds the answer")

    def _finds(self, query: str, step: Step) -> bool:
        return any(map(step.is_in, self.search(query, self.options.top_k)))


def _some(facts: Sequence[Fact], rng: Random) -> list[Fact]:
    return rng.sample(facts, min(len(facts), FACTS_TRIED))
