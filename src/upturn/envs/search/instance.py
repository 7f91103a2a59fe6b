"""One episode with a corpus: search, read, and answer."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from upturn.envs import Instance
from upturn.envs.search.library import Library
from upturn.envs.search.matching import CLOSED_ANSWERS, contains, exact_match, f1, gold_answers, normalise
from upturn.envs.search.passages import LINK, Passage, one_line
from upturn.envs.search.trail import BETWEEN_PASSAGES, trail_of
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, tool

MAX_QUERY_CHARS = 500
MAX_ANSWER_CHARS = 10_000
NOTHING = "(nothing found)"
MORE = "(read it again for more)"
OPTIONAL_TOOLS = ("search", "read", "graph")


@dataclass(frozen=True)
class Rules:
    tools: Sequence[str]
    top_k: int
    graph_passages: int
    graph_cost: float


class Searching(Instance):
    """The tools that look things up. Its state is replaced and never changed, so a shallow copy is a snapshot."""

    def __init__(self, task: Task, library: Library, rules: Rules) -> None:
        self.task, self.library, self.rules = task, library, rules
        self.shown: tuple[Passage, ...] = ()
        self.queries: tuple[str, ...] = ()
        self.bookmarks: dict[str, int] = {}
        self.cost = 0.0

    @property
    def tools(self) -> list[Tool]:
        return [tool for tool in super().tools if tool.name in self.rules.tools or tool.name not in OPTIONAL_TOOLS]

    @tool
    def search(self, query: str) -> Observation:
        """Find passages."""
        self.queries += (query := _query(query),)
        return self._show(self.library.search(query, self.rules.top_k), 1.0)

    @tool
    def read(self, title: str) -> Observation:
        """Open a page."""
        title = found[1] if (found := LINK.fullmatch(title := _query(title))) else title
        if not (passages := self.library.page(title, self.rules.top_k)):
            return Observation(f"Error: no page has the title {title:.80}", signals={"tool_error": 1.0})
        start = self.bookmarks.get(passages[0].title, 0)
        has_more = (end := start + self.rules.top_k) < len(passages)
        self.bookmarks = self.bookmarks | {passages[0].title: end if has_more else 0}
        return self._show(passages[start:end], 1.0, *[MORE] * has_more)

    @tool
    def graph(self, query: str) -> Observation:
        """Find a page and those it links to. It costs more."""
        self.queries += (query := _query(query),)
        return self._show(self.library.neighbourhood(query, self.rules.graph_passages), self.rules.graph_cost)

    async def snapshot(self) -> Instance:
        return copy(self)

    def evidence(self) -> float:
        """The share of the trail that was shown. With no trail, whether a gold answer was."""
        if self.task.reference is None:
            return 0.0
        if steps := trail_of(self.task):
            return sum(any(map(step.is_in, self.shown)) for step in steps) / len(steps)
        return float(self._has_shown(gold_answers(self.task.reference)))

    def _has_shown(self, answers: Sequence[str]) -> bool:
        return any(contains(str(passage), answers) for passage in self.shown)

    def _show(self, passages: Sequence[Passage], cost: float, *notes: str) -> Observation:
        before = self.evidence()
        self.shown, self.cost = (*self.shown, *passages), self.cost + cost
        text = BETWEEN_PASSAGES.join([*map(str, passages), *notes]) or NOTHING
        return Observation(text, signals={"progress": gain} if (gain := self.evidence() - before) else {})


class SearchInstance(Searching):
    given: str | None = None

    async def opening(self) -> list[Message]:
        request = self.task.question
        if history := self.task.input.get("history"):
            said = [f"{who}: {text}" for who, text in zip(cycle(("User", "Assistant")), history, strict=False)]
            request = "\n".join([*said, f"User: {request}"])
        return [
            {"role": "system", "content": "Search, then answer in a few words."},
            {"role": "user", "content": request},
        ]

    @tool
    async def answer(self, text: str) -> Observation:
        """Give the final answer."""
        self.given = LINK.sub(r"\1", one_line(text[:MAX_ANSWER_CHARS]))
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        golds, given = gold_answers(self.task.reference), self.given or ""
        right, near, evidence = bool(given) and exact_match(given, golds), f1(given, golds), self.evidence()
        meant = [self.task.input.get("rewrite") or self.task.question]
        signals = {
            "answered": float(bool(given)),
            "f1": near,
            "evidence": evidence,
            "partial": 1.0 if right else (near + evidence) / 3,
            "intent": max((f1(query, meant) for query in self.queries), default=0.0),
            "cost": self.cost,
            "thrift": right / max(self.cost, 1.0),
        }
        return Verdict(right, signals, normalise(given) or None)

    async def as_reference(self) -> Any:
        if not self.given or not self.shown:
            return None
        return self.given if normalise(self.given) in CLOSED_ANSWERS or self._has_shown([self.given]) else None


def _query(text: str) -> str:
    if not (query := one_line(text[:MAX_QUERY_CHARS])):
        raise BadCall("say what to look for")
    return query
