"""The search environment's options, and the wiring of its tasks, episodes and teacher."""

import re
from pathlib import Path
from random import Random
from typing import Any, ClassVar, Literal

from pydantic import Field, PrivateAttr, field_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.search.instance import Rules, SearchInstance
from upturn.envs.search.library import Library
from upturn.envs.search.matching import contains
from upturn.envs.search.options import TaskOptions
from upturn.envs.search.refining import RefineInstance, refine
from upturn.envs.search.tasks import NAME, build_tasks
from upturn.envs.search.teacher import teach
from upturn.envs.search.trail import trail_of
from upturn.errors import InputError
from upturn.records import Task
from upturn.tasks import TaskSet
from upturn.tools import ToolCall


class SearchEnvironment(TaskOptions, Environment):
    """Questions that are answered by searching a corpus, after Search-R1. The verdict is exact match."""

    path_options: ClassVar[frozenset[str]] = frozenset({"source", "questions"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(TaskOptions.model_fields)
    signals: ClassVar[frozenset[str] | None] = frozenset(
        {"answered", "f1", "evidence", "partial", "intent", "cost", "thrift", "gain"}
    )
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"progress"})

    tools: list[Literal["search", "read", "graph"]] = Field(["search", "read"], description="graph is a third")
    graph_passages: int = Field(6, ge=1, le=100, description="that a call to graph shows")
    graph_cost: float = Field(1.5, gt=0, description="of such a call, where search and read cost 1")

    _libraries: dict[Path, Library] = PrivateAttr(default_factory=dict)

    @field_validator("tools")
    @classmethod
    def _include_search(cls, tools: list[str]) -> list[str]:
        if "search" not in tools:
            raise ValueError("search must be one of them")
        return tools

    def tasks(self, assets: Path) -> TaskSet:
        self._libraries.pop(assets, None)
        return build_tasks(self, assets)

    def start(self, task: Task, assets: Path) -> Instance:
        if assets not in self._libraries:
            self._libraries[assets] = Library(assets, self.retriever, self.passage_chars)
        kind = RefineInstance if "draft" in task.input else SearchInstance
        return kind(task, self._libraries[assets], Rules(self.tools, self.top_k, self.graph_passages, self.graph_cost))

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        return refine(task, self.tools) if "draft" in task.input else teach(task, self.tools, rng)

    def answer(self, task: Task, text: str) -> ToolCall:
        if "draft" in task.input:
            return ToolCall("edit", {"changes": text})
        tagged = re.findall(r"<answer>([^<]*)</answer>", text)
        return ToolCall("answer", {"text": tagged[-1] if tagged else text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        if about is not None:
            raise InputError("--about: search has one corpus, so there is nothing to choose")
        return Task(NAME, "test", question, {}, None, family=question)

    def key_words(self, task: Task) -> list[str]:
        """Numbers, quoted clues, and what the first search needs."""
        names = [name for step in trail_of(task) for name in (step.page, step.query) if contains(task.question, [name])]
        words = [*super().key_words(task), *re.findall(r'"([^"]+)"', task.question), *names]
        return [word for word in dict.fromkeys(words) if word in task.question]

    def source_state(self) -> Any:
        revision, state = self.retriever.revision(), super().source_state()
        return state if revision is None else [state, revision]

    def check(self) -> None:
        self.retriever.check()

    def close(self) -> None:
        self._libraries.clear()
