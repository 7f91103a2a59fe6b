"""A model call and its reply, whichever API spelt them."""

from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

from upturn.hashing import digest
from upturn.images import Image
from upturn.images.marks import unmarked_message
from upturn.records import Message
from upturn.store.log_messages import Said, joined
from upturn.tools import Tool, ToolCall

Finish = Literal["end", "calls", "stop_string", "length"]


class Refusal(Exception):
    """A call gets no reply. Each API writes this in its own shape."""

    def __init__(self, status: int, message: str, *, param: str | None = None, code: str | None = None) -> None:
        super().__init__(message)
        self.status, self.param, self.code = status, param, code


def too_long(tokens: int | None, limit: int) -> Refusal:
    """Frameworks know this error by its code, or by the words with which each API begins it."""
    found = f"{tokens} tokens" if tokens else "more"
    message = f"prompt is too long: the maximum context length is {limit} tokens, with the reply, and it has {found}"
    return Refusal(400, message, param="messages", code="context_length_exceeded")


@dataclass
class Past:
    """An earlier reply, and all that was said to it."""

    text: str
    calls: list[ToolCall]
    reasoning: str = ""
    results: list[tuple[ToolCall | None, str]] = field(default_factory=list)  # None: the user spoke.
    reply_id: str = ""  # If the client has sent it back.


@dataclass(frozen=True)
class Call:
    model: str
    said: Sequence[Said]
    tools: Sequence[Tool] = ()
    strict: frozenset[str] = frozenset()  # The tools whose calls must fit their schemas.
    parallel: bool = True  # Whether a reply may make several calls.
    max_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    stop: Sequence[str] = ()
    role: str | None = None  # As a header names it.
    streams: bool = False

    @property
    def opening(self) -> list[Message]:
        return [unmarked_message(message, self.images) for message in self._arranged[0]]

    @cached_property
    def images(self) -> set[Image]:
        """Those that are marked in its texts."""
        return {image for message in self.said for image in message.images}

    @property
    def history(self) -> list[Past]:
        return self._arranged[1]

    @cached_property
    def marks(self) -> list[str]:
        """Of the context of each earlier reply, and last of this one's. Equal marks stand for equal messages."""
        marks = [digest(self.opening, [tool.schema for tool in self.tools])]
        for past in self.history:
            marks.append(digest(mark_of(marks[-1], past), [(call and call.name, text) for call, text in past.results]))
        return marks

    @cached_property
    def _arranged(self) -> tuple[list[Message], list[Past]]:
        return _arrange(self.said)


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    prompt_tokens: int
    text: str = ""
    reasoning: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    finish: Finish | None = None  # None: more is coming, and the text will only grow.
    stop_string: str | None = None
    tokens: Sequence[tuple[str, float | None]] = ()  # All that were sampled, with their log-probabilities.
    is_malformed: bool = False
    is_abridged: bool = False  # More was sampled than it says.

    @property
    def numbered_calls(self) -> list[tuple[str, ToolCall]]:
        return [(f"{self.id}{number}", call) for number, call in enumerate(self.calls)]


class Line(Protocol):
    """What a key opens: one episode, or a served policy."""

    responses: OrderedDict[str, list[Said]]  # By id, for calls that name a previous response.

    @property
    def model(self) -> str: ...

    @property
    def ignored(self) -> frozenset[str]:
        """The settings that the user has said to drop."""

    def answer(self, call: Call) -> AsyncGenerator[Reply, None]:
        """Any partial replies, and then the whole one. It is closed early if the client hangs up."""

    def count(self, call: Call) -> int:
        """The tokens of its prompt."""

    def note(self, refusal: Refusal) -> None:
        """It is told of the calls that were refused before they reached it."""


def mark_of(context: str, reply: Past | Reply) -> str:
    """Of a reply in the context that has this mark."""
    return digest(context, reply.text, reply.reasoning, [(call.name, call.arguments) for call in reply.calls])


def tool_from(name: str, description: str | None, parameters: Mapping[str, Any] | None) -> Tool:
    """Only what the action formats rely on is checked, since a whole check of a large schema takes seconds."""
    schema = dict(parameters or {"type": "object", "properties": {}})
    properties = schema.get("properties", {})
    is_described = isinstance(properties, dict) and all(isinstance(value, dict) for value in properties.values())
    if schema.get("type", "object") != "object" or not is_described:
        raise Refusal(400, f"the parameters of {name} are no JSON schema of an object", param="tools")
    return Tool(name, description or "", schema)


def _arrange(said: Iterable[Said]) -> tuple[list[Message], list[Past]]:
    """Into turns that alternate, as templates need them. A history may be cut anywhere, so little is refused."""
    system: list[str] = []
    user: list[str] = []
    history: list[Past] = []
    waiting: list[tuple[str, ToolCall]] = []  # The last reply's calls that have no result yet.
    for message in said:
        last = history[-1] if history else None
        if message.role == "assistant":
            if last is None or last.results:
                history.append(last := Past("", []))
                waiting = []
            last.text = joined(last.text, message.text)
            last.reasoning = joined(last.reasoning, message.reasoning)
            last.calls += [call for _, call in message.calls]
            waiting += message.calls
            last.reply_id = last.reply_id or _reply_id_in(message)
        elif last is None:
            (system if message.role == "system" and not user else user).append(message.text)
        elif answered := next((pair for pair in waiting if pair[0] == message.call_id and message.call_id), None):
            waiting.remove(answered)
            last.results.append((answered[1], message.text))
        else:
            before = last.results.pop()[1] if last.results and last.results[-1][0] is None else ""
            last.results.append((None, joined(before, message.text)))
    if history and not history[-1].results:
        raise Refusal(400, "the last message is the assistant's, and a reply cannot be prefilled", param="messages")
    for past in history:  # Few templates show ids, so a result is known by its place.
        places = {id(call): place for place, call in enumerate(past.calls)}
        past.results.sort(key=lambda pair: places.get(id(pair[0]), len(places)))
    opening: list[Message] = [{"role": "system", "content": joined(*system)}] if system else []
    return [*opening, {"role": "user", "content": joined(*user)}], history


def _reply_id_in(message: Said) -> str:
    """From the id of its first call, which is a prefix, the reply's id and a 0; or from a stored response's."""
    return message.calls[0][0].rpartition("_")[2][:-1] if message.calls else message.call_id
