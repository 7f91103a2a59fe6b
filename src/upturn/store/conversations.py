"""Logs of conversations, in the layouts of OpenAI, ShareGPT, tau-bench and tau2-bench."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from upturn.errors import InputError
from upturn.images import Image
from upturn.records import Message, Split
from upturn.store.log_images import LoggedImages
from upturn.store.log_messages import Said, joined, json_in, read_messages
from upturn.store.sources import Row, read_source
from upturn.tools import Tool, ToolCall

FIELDS = {
    "messages": ("conversations", "conversation", "traj", "trajectory", "dialog", "dialogue", "chat"),
    "tools": ("functions",),
    "system": ("system_prompt", "policy"),
    "reward": ("reward_info.reward", "success"),
    "images": ("image", "screenshots"),
}
JOINED = "messages joined to one of the same role"


@dataclass
class Exchange:
    """A reply of the assistant's, and all that it was told before its next."""

    text: str
    calls: list[ToolCall]
    reasoning: str = ""
    trained: bool = True
    results: list[tuple[ToolCall | None, str]] = field(default_factory=list)  # None: the user spoke.


@dataclass
class Conversation:
    origin: str  # The file's name and the place in it.
    opening: list[Message]
    exchanges: list[Exchange]
    tools: list[Tool] | None  # None: the log does not say.
    reward: float | None
    split: Split | None
    messages: int  # As the log has them.
    calls: int
    changes: Counter[str]  # What had to be mended or left out, by kind.
    fault: str = ""  # Why it ends before the log does.
    images: list[Image] = field(default_factory=list)  # Those that are marked in its texts.


def read_conversations(
    source: str, columns: Mapping[str, str] | None = None, *, sees: bool = False
) -> list[Conversation]:
    """One for every row. A row that is no conversation at all is an error. Images are read for a model that `sees`."""
    files = read_source(source, FIELDS, columns, setting="sft.columns")
    return [
        _conversation(row, name, LoggedImages(row, source, sees=sees)) for name, rows in files.items() for row in rows
    ]


def _conversation(row: Row, file: str, images: LoggedImages) -> Conversation:
    logged = row.value("messages")
    if "messages" not in row.cells:
        raise InputError(
            f"{row.where}: there are no messages; the row has {', '.join(row.cells):.200}. "
            "If one of those has them, set sft.columns.messages"
        )
    if not isinstance(logged := logged or [], list):
        raise InputError(f"{row.where}: messages should be a list, but is {logged!r:.40}")
    said = list(read_messages(logged, row.where, images))
    # tau2 keeps the policy and the tools once, for all the conversations in a file.
    info = row.around.get("info")
    domain = info.get("environment_info") if isinstance(info, dict) else None
    domain = domain if isinstance(domain, dict) else {}
    if not any(message.role == "system" for message in said[:1]):
        system = row.text("system") or domain.get("policy")
        said = [Said("system", str(system)), *said] if system else said
    declared = next(
        (t for t in (row.value("tools"), row.around.get("tools"), domain.get("tool_defs")) if t is not None), None
    )
    tools = None if declared is None else list(_tools(declared, row.where))
    calls = sum(len(message.calls) for message in said if message.role == "assistant")
    origin = row.where[row.where.rindex(f"{file}, ") :]  # Without the source's place, which outputs must not hold.
    conversation = Conversation(origin, [], [], tools, _reward(row), row.split, len(logged), calls, Counter())
    conversation.fault = _arrange(said, conversation)
    images.require_all_placed()
    conversation.images = images.found
    return conversation


def _reward(row: Row) -> float | None:
    """In a log that has rewards, a conversation that was not scored gets NaN, which passes no threshold."""
    if "reward" not in row.cells and "reward_info" not in row.cells:
        return None
    text = row.text("reward").lower()
    try:
        return float({"true": "1", "false": "0"}.get(text, text).replace(",", ".")) if text else math.nan
    except ValueError:
        raise InputError(f"{row.where}: reward should be a number, but is {text!r:.40}") from None


def _tools(declared: Any, where: str) -> Iterator[Tool]:
    if isinstance(declared, dict):
        declared = [declared] if declared.keys() & {"name", "function"} else list(declared.values())
    for number, entry in enumerate(declared if isinstance(declared, list) else [declared], 1):
        entry = json_in(entry)
        spec = entry.get("function", entry) if isinstance(entry, dict) else None
        if not isinstance(spec, dict) or not isinstance(spec.get("name"), str):
            raise InputError(f"{where}: tool {number} should be an object with a name, but is {entry!r:.60}")
        schema = json_in(spec.get("parameters") or spec.get("params") or {"type": "object"})
        if isinstance(schema, dict) and not isinstance(schema.get("type"), str) and "properties" not in schema:
            schema = {"type": "object", "properties": schema}  # Some list the arguments with no schema around them.
        properties = schema.get("properties") or {} if isinstance(schema, dict) else None
        if not isinstance(properties, dict) or not all(isinstance(value, dict) for value in properties.values()):
            raise InputError(f"{where}: the parameters of tool {spec['name']:.40} are not a JSON schema")
        yield Tool(
            spec["name"], str(spec.get("description") or spec.get("doc") or ""), schema | {"properties": properties}
        )


def _arrange(said: list[Said], into: Conversation) -> str:
    """Put the messages into turns that alternate, as templates need them. Returns why it stopped early, if it did."""
    waiting: list[tuple[str, ToolCall]] = []  # The last reply's calls that have no result yet.
    for message in said:
        last = into.exchanges[-1] if into.exchanges else None
        if message.fault:
            return message.fault
        if message.role == "unseen":
            into.changes["messages between the user and their own tools left out"] += 1
        elif message.role == "tool":
            if not last or not waiting or any(call is None for call, _ in last.results):
                return "a result has no call"
            _answer(last, waiting, message)
        elif not (message.text.strip() or message.calls):
            into.changes["empty messages left out"] += 1
        elif last and waiting and not (message.role == "assistant" and message.calls and not last.results):
            return "a call has no result"
        elif message.role != "assistant":
            _hear(into, message)
        elif not any(opener["role"] == "user" for opener in into.opening):
            if message.calls:
                return "no user speaks before the first call"
            into.changes["greetings before any user message left out"] += 1
        else:
            _reply(into, message)
            waiting += message.calls
    return ""


def _reply(into: Conversation, message: Said) -> None:
    calls = [call for _, call in message.calls]
    if not into.exchanges or into.exchanges[-1].results:
        into.exchanges.append(Exchange(message.text, calls, message.reasoning, message.trained))
        return
    into.changes[JOINED] += 1
    last = into.exchanges[-1]
    last.text, last.reasoning = joined(last.text, message.text), joined(last.reasoning, message.reasoning)
    last.calls += calls
    last.trained &= message.trained


def _answer(exchange: Exchange, waiting: list[tuple[str, ToolCall]], result: Said) -> None:
    """An id counts only among one reply's calls, since logs use an id again. Without one, name and order decide."""
    parts = json_in(result.text) if result.for_all and len(waiting) > 1 else None
    if isinstance(parts, list) and len(parts) == len(waiting):
        exchange.results += [(call, Said.as_text(part)) for (_, call), part in zip(waiting, parts, strict=True)]
        waiting.clear()
        return
    ranks = [(not result.call_id or name != result.call_id, call.name != result.name) for name, call in waiting]
    exchange.results.append((waiting.pop(ranks.index(min(ranks)))[1], result.text))
    # Few templates show ids, so a result is known by its place.
    exchange.results.sort(key=lambda pair: [call is pair[0] for call in exchange.calls].index(True))


def _hear(into: Conversation, message: Said) -> None:
    role = message.role
    if role == "system" and any(opener["role"] == "user" for opener in into.opening):
        into.changes["later system messages shown as user messages"] += 1
        role = "user"
    if into.exchanges:
        results = into.exchanges[-1].results
        before = results.pop()[1] if results and results[-1][0] is None else ""
        results.append((None, joined(before, message.text)))
    else:
        before = into.opening.pop()["content"] if into.opening and into.opening[-1]["role"] == role else ""
        into.opening.append({"role": role, "content": joined(before, message.text)})
    if before:
        into.changes[JOINED] += 1
