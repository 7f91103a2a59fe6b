"""The nouns. Records are frozen: later stages add tables beside them, keyed by their ids."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Literal, get_args

from upturn.hashing import digest

Message = dict[str, Any]  # As transformers spells one: role, content (a string), perhaps tool_calls and images.
Ids = tuple[int, ...]
Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
AGENT, PARTNER = "agent", "partner"  # The role that an environment is made for, and that of its other seat.


def text_of(message: Message) -> str:
    """For people to read."""
    functions = [call["function"] for call in message.get("tool_calls") or ()]
    calls = [f"{f['name']}({json.dumps(f['arguments'], ensure_ascii=False)})" for f in functions]
    thought = [f"(thinks) {text}" for text in [message.get("reasoning_content")] if text]
    return "\n".join(filter(None, [*thought, message.get("content"), *calls]))


def common_length(a: Sequence[object], b: Sequence[object]) -> int:
    """How long a beginning two sequences share."""
    return next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))


@dataclass(frozen=True)
class Task:
    env: str
    split: Split
    question: str
    input: Mapping[str, Any]  # What else the environment needs, such as which database.
    reference: Any  # The policy never sees it. None when somebody asks a question of their own.
    family: str  # Shared by all phrasings of one problem. They share a split, and count once in intervals.
    tags: tuple[str, ...] = ()
    origin: str = ""
    id: str = ""  # A hash of the content, made when the task is.

    def __post_init__(self) -> None:
        if not self.id:
            object.__setattr__(self, "id", digest(self.env, self.question, self.input, self.reference))


@dataclass(frozen=True)
class Turn:
    """One model call and what came of it. The ids are the record; `message` is a view of them."""

    id: str
    parent: str | None  # The turn that led to this one.
    role: str
    policy_version: int | None  # Updates that the sampling weights had seen. None if the policy did not speak.
    prompt_ids: Ids
    sampled_ids: Ids
    logprobs: tuple[float, ...] | None  # Under `temperature`. None if the policy did not speak.
    temperature: float
    seed: int
    message: Message
    observation: tuple[Message, ...] = ()
    signals: Mapping[str, float] = field(default_factory=dict)
    state_key: str = ""  # Equal for turns of a task that start from the same state.
    model: str = ""  # The name under which a server was asked for it.
    spans: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # Named slices of `sampled_ids`.
    given: bool = False  # A guide's or a frozen role's: context for later turns, and never trained on.

    @property
    def failed(self) -> bool:
        """Whether the reply was malformed, or a tool refused it."""
        return bool(self.signals.get("malformed") or self.signals.get("tool_error"))

    def span_of_each_token(self) -> list[str]:
        """Those in no span are the `action`."""
        names = ["action"] * len(self.sampled_ids)
        for name, (start, end) in self.spans.items():
            names[start:end] = [name] * (end - start)
        return names


class Stop(StrEnum):
    DONE = "done"
    TURN_LIMIT = "turn_limit"
    TOKEN_LIMIT = "token_limit"
    INFRASTRUCTURE_ERROR = "infrastructure_error"


@dataclass(frozen=True)
class Verdict:
    success: bool
    signals: Mapping[str, float] = field(default_factory=dict)  # `partial` is from 0 to 1, and 1 for a success.
    answer: str | None = None  # Equal for answers that mean the same, so that they can be counted as votes.


@dataclass(frozen=True)
class Episode:
    id: str
    opening: tuple[Message, ...]
    turns: tuple[Turn, ...]
    stop: Stop
    verdict: Verdict | None  # None: nobody knows, as after an infrastructure error. That is not a failure.
    error: str | None = None
    tools: tuple[Mapping[str, Any], ...] = ()  # Their schemas.
    root: str = ""  # Of a fork: the id of its tree's first episode.
    hint: str = ""  # What an explorer put into its prompts, and evaluation would not.
    aside: bool = False  # It was played only to make or find another, and is neither compared nor trained on.

    @property
    def tree(self) -> str:
        return self.root or self.id

    @property
    def outcome(self) -> str:
        return "unscored" if self.verdict is None else "success" if self.verdict.success else "failure"

    @property
    def conversation(self) -> list[Message]:
        return [*self.opening, *(message for turn in self.turns for message in (turn.message, *turn.observation))]

    @property
    def sampled_tokens(self) -> int:
        return sum(len(turn.sampled_ids) for turn in self.turns)


@dataclass(frozen=True)
class Group:
    """A task and its episodes. Branches of a tree share turns."""

    task: Task
    episodes: tuple[Episode, ...]
