"""Single messages of a log, in whichever way it spells them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from upturn.errors import InputError
from upturn.images import Image
from upturn.images.marks import marked
from upturn.store.formats import limits
from upturn.tools import ToolCall

if TYPE_CHECKING:
    from upturn.store.log_images import LoggedImages

ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "gpt", "chatgpt", "bing", "bard", "model", "ai", "bot", "agent"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "call"),
    **dict.fromkeys(("tool", "function", "observation", "function_response", "tool_response", "ipython"), "tool"),
}
# Hermes' data is in ShareGPT's layout, with calls and results in the text.
CALL = re.compile(r"<tool_call>\s*(.*?)\s*</tool_call>", re.DOTALL)
RESULT = re.compile(r"<tool_response>\s*(.*?)\s*</tool_response>", re.DOTALL)
IMAGE_PARTS = ("image", "image_url", "input_image")
THOUGHT = re.compile(r"\s*<think>(.*?)</think>\s*", re.DOTALL)


@dataclass
class Said:
    role: str  # system, user, assistant or tool; `unseen` if the assistant never saw it.
    text: str = ""
    calls: list[tuple[str, ToolCall]] = field(default_factory=list)  # With their ids.
    reasoning: str = ""
    trained: bool = True
    call_id: str = ""  # The rest is for a result.
    name: str = ""
    for_all: bool = False  # It may hold a list, with the result of each call.
    fault: str = ""  # Why the message cannot be used. It names no place, since faults are counted.
    images: list[Image] = field(default_factory=list)  # Those that are marked in the text.

    def __post_init__(self) -> None:
        # A logger that cuts a message in the middle of an emoji leaves half of it, which no file takes.
        self.text, self.reasoning = (text.encode("utf-8", "replace").decode() for text in (self.text, self.reasoning))

    @staticmethod
    def as_text(value: Any) -> str:
        return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)


def joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def json_in(value: Any) -> Any:
    """What a text spells in JSON, or else the value as it is."""
    try:
        parsed = json.loads(value, strict=False) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value
    return value if limits.is_too_deep(parsed) else parsed


def read_messages(logged: list[Any], where: str, images: "LoggedImages | None" = None) -> Iterator[Said]:
    """Without a reader of `images`, a message that has one is not text."""
    for number, message in enumerate(logged, 1):
        place = f"{where}, message {number}"
        if not isinstance(message := json_in(message), dict):
            raise InputError(f"{place}: expected an object with a role, but found {message!r:.40}")
        if isinstance(several := message.get("tool_messages"), list):  # tau2's results of parallel calls.
            yield from read_messages(several, place, images)
            continue
        spelt = message.get("role", message.get("from"))
        if (role := ROLES.get(str(spelt).strip().lower())) is None:
            raise InputError(f"{place}: the role is {spelt!r:.40}, but should be system, user, assistant or tool")
        content = message.get("content", message.get("value"))
        text = _text(content, role, images if role in ("user", "tool") else None, place)
        if text is None or message.get("is_audio"):
            yield Said(role, fault="a message is not text")
        elif message.get("requestor") == "user" or (role == "user" and message.get("tool_calls")):
            yield Said("unseen")
        elif role == "tool":
            name, call_id = str(message.get("name") or ""), str(message.get("tool_call_id") or message.get("id") or "")
            parts = RESULT.findall(text) if text.startswith("<tool_response>") else []
            yield from (
                Said(role, t, call_id=call_id, name=name, for_all=not (call_id or parts)) for t in parts or [text]
            )
        elif role in ("assistant", "call"):
            yield _reply(message, text, role == "call", place)
        else:
            yield Said(role, text)


def _text(content: Any, role: str, images: "LoggedImages | None", place: str) -> str | None:
    """None if it has a sound, a file or an image that cannot be shown."""
    if images and isinstance(content, str):
        return images.in_text(content, place)
    if isinstance(content, list) and content and all(isinstance(part, dict) and "type" in part for part in content):
        texts = [
            images.in_part(part, place)
            if images and part["type"] in IMAGE_PARTS
            else part.get("text", part.get("refusal"))
            for part in content
        ]
        if all(isinstance(text, str) for text in texts):
            return marked(text for text in texts if text is not None)
        if role not in ("tool", "call") or any(str(part["type"]).startswith(("image", "input_")) for part in content):
            return None
    return Said.as_text(content)


def _reply(message: dict[str, Any], text: str, is_call: bool, place: str) -> Said:
    weight = message.get("weight")
    if weight not in (None, 0, 1):
        raise InputError(f"{place}: weight is {weight!r:.40}, but should be 0 or 1")
    reasoning = Said.as_text(message.get("reasoning_content") or message.get("reasoning") or message.get("thinking"))
    if thought := THOUGHT.match(text):
        reasoning, text = thought[1].strip(), text[thought.end() :]
    entries = json_in(message.get("tool_calls") or message.get("function_call") or [])
    if not entries and (written := CALL.findall(text) if "</tool_call>" in text else []):
        entries, text = written, CALL.sub("", text).strip()
    elif is_call:
        entries, text = json_in(text), ""
    said = Said("assistant", text or Said.as_text(message.get("refusal")), reasoning=reasoning, trained=weight != 0)
    for entry in map(json_in, entries if isinstance(entries, list) else [entries]):
        call = json_in(entry.get("function", entry)) if isinstance(entry, dict) else None
        if isinstance(call, dict) and isinstance(name := call.get("name"), str) and name:
            arguments = json_in(call.get("arguments", call.get("args", call.get("parameters"))) or {})
            said.calls.append((str(entry.get("id") or ""), ToolCall(name, arguments)))
            if isinstance(arguments, dict):
                continue
        said.fault = "a call is not well-formed"
    return said
