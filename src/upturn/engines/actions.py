"""Action formats: how an environment's tools are described to a model, and how its calls are written and read."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from typing import Any, Protocol

from upturn.errors import InputError
from upturn.images import placed, with_images
from upturn.records import Ids, Message
from upturn.tools import Observation, Tool, ToolCall

THINK_OPEN, THINK_CLOSE = "<think>", "</think>"
CALL_ID = "call{:05}"  # Mistral's templates insist on nine letters and digits.
TAGGED = re.compile(r"<(\w[\w.-]*)>(.*?)</\1>", re.DOTALL)
Shown = Sequence[tuple[ToolCall | None, Observation | str]]


class ActionFormat(Protocol):
    schemas: list[dict[str, Any]] | None  # What the chat template gets as `tools`.
    reminder: str  # What a reply without an action is told.

    def using(self, tools: Sequence[Tool]) -> "ActionFormat":
        """The same format for other tools."""

    def introduce(self, opening: Sequence[Message]) -> list[Message]:
        """The opening messages, with whatever the model must be told about the tools."""

    def write(self, *calls: ToolCall, text: str = "") -> Message:
        """A reply that says the text, and then makes the calls."""

    def read(self, ids: Ids, text: str, prompt: Ids, thinking: bool) -> tuple[Message, list[ToolCall]]:
        """A sampled reply as a message, and its calls. `thinking`: the prompt ended inside the reasoning tags."""

    def is_broken_call(self, text: str) -> bool:
        """Whether a reply in which no call was found was meant to be one."""

    def observe(self, results: Shown) -> list[Message]:
        """The messages that answer a reply: each call, or None for the reply as a whole, with what came of it."""


class Tags:
    """`<query>SELECT 1</query>`: short, and needs nothing from the chat template.

    The body is the argument if the tool takes one string, and otherwise a JSON object.
    """

    schemas: list[dict[str, Any]] | None = None

    def __init__(self, tools: Sequence[Tool]) -> None:
        self.tools = list(tools)
        self._text_argument = {tool.name: _only_text_argument(tool) for tool in tools}
        self._tool_of = {_tag_of(tool.name): tool.name for tool in tools}
        self.reminder = next((f"reply with an action, such as <{t}></{t}>" for t in self._tool_of), "say something")

    def using(self, tools: Sequence[Tool]) -> "Tags":
        return Tags(tools)

    def introduce(self, opening: Sequence[Message]) -> list[Message]:
        lines = []
        for tool in self.tools:
            properties = tool.parameters.get("properties", {})
            spelt = ", ".join(f'"{name}": {spec.get("type", "value")}' for name, spec in properties.items())
            body = self._text_argument[tool.name] or (f"{{{spelt}}}" if properties else "")
            lines.append(f"{_tagged(tool.name, body)} {tool.description}".rstrip(" "))
        first, *rest = opening
        if not lines:
            return list(opening)
        if first["role"] == "system":
            return [{**first, "content": "\n".join([first["content"], *lines])}, *rest]
        return [{"role": "system", "content": "\n".join(lines)}, *opening]

    def write(self, *calls: ToolCall, text: str = "") -> Message:
        return {"role": "assistant", "content": "\n".join(filter(None, [text, *map(self._written, calls)]))}

    def _written(self, call: ToolCall) -> str:
        if not isinstance(call.arguments, dict):  # A program may cut the arguments in its history short.
            body = call.arguments
        elif name := self._text_argument.get(call.name):
            body = call.arguments.get(name, "")
        else:
            body = json.dumps(call.arguments, ensure_ascii=False) if call.arguments else ""
        return _tagged(call.name, body)

    def read(self, ids: Ids, text: str, prompt: Ids, thinking: bool) -> tuple[Message, list[ToolCall]]:
        message = {"role": "assistant", "content": text}
        opened = thinking or text.lstrip().startswith(THINK_OPEN)
        if opened or THINK_CLOSE in text:  # An action that is only thought about is not taken.
            reasoning, _, content = text.partition(THINK_CLOSE)
            message["reasoning_content"] = reasoning.strip().removeprefix(THINK_OPEN).strip()
            message["content"] = content.lstrip()
        found = TAGGED.findall(message["content"]) if self.tools else []
        named = ((self._tool_of.get(tag, tag), body) for tag, body in found)
        return message, [ToolCall(name, self._arguments(name, body.strip())) for name, body in named]

    def without_calls(self, text: str) -> str:
        return TAGGED.sub(lambda found: "" if found[1] in self._tool_of else found[0], text)

    def is_broken_call(self, text: str) -> bool:
        return any(f"<{tag}>" in text or f"</{tag}>" in text for tag in self._tool_of)

    def _arguments(self, tool: str, body: str) -> Any:
        if not body:
            return {}
        if name := self._text_argument.get(tool):
            return {name: body}
        with suppress(ValueError, RecursionError):
            return json.loads(body)
        return body

    def observe(self, results: Shown) -> list[Message]:
        return [_message({"role": "user"}, *(seen for _, seen in results))]


def _message(head: Message, *results: Observation | str) -> Message:
    seen = [Observation(own) if isinstance(own, str) else own for own in results]
    images = [image for own in seen for image in own.images]
    text = "\n".join(placed(own.text, own.images) if images and seen[1:] else own.text for own in seen)
    return with_images({**head, "content": text}, images)


def _tag_of(tool: str) -> str:
    """A tool called `think`, as tau-bench has one, would be taken for reasoning."""
    return f"{tool}_tool" if f"<{tool}>" == THINK_OPEN else tool


def _tagged(tool: str, body: object) -> str:
    return f"<{_tag_of(tool)}>{body}</{_tag_of(tool)}>"


def _only_text_argument(tool: Tool) -> str | None:
    properties = tool.parameters.get("properties", {})
    return next(iter(properties)) if [spec.get("type") for spec in properties.values()] == ["string"] else None


class Native:
    """The chat template's own tool calls, read by the response parser that TRL or the model supplies."""

    reminder = "reply with a well-formed tool call"

    def __init__(self, tools: Sequence[Tool], tokenizer: Any) -> None:
        from trl.chat_template_utils import add_response_schema, supports_tool_calling

        self.schemas: list[dict[str, Any]] | None = [tool.schema for tool in tools] or None
        self.tokenizer = tokenizer
        refusal = "model.actions is native, but {}; use model.actions=tags"
        if not supports_tool_calling(tokenizer):
            raise InputError(refusal.format("the model's chat template has no tool calls"))
        if getattr(tokenizer, "response_template", None) is None:
            try:
                add_response_schema(tokenizer)
            except ValueError:
                raise InputError(refusal.format("no parser is known for the model's tool calls")) from None

    def using(self, tools: Sequence[Tool]) -> "Native":
        other = copy(self)
        other.schemas = [tool.schema for tool in tools] or None
        return other

    def introduce(self, opening: Sequence[Message]) -> list[Message]:
        return list(opening)

    def write(self, *calls: ToolCall, text: str = "") -> Message:
        functions = enumerate(({"name": call.name, "arguments": call.arguments} for call in calls), 1)
        entries = [{"id": CALL_ID.format(n), "type": "function", "function": function} for n, function in functions]
        return {"role": "assistant", "content": text, **({"tool_calls": entries} if calls else {})}

    def read(self, ids: Ids, text: str, prompt: Ids, thinking: bool) -> tuple[Message, list[ToolCall]]:
        from trl.chat_template_utils import parse_response

        try:
            message = parse_response(self.tokenizer, list(ids), prefix=list(prompt), tools=list(self.schemas or ()))
            functions = [call["function"] for call in message.get("tool_calls") or ()]
            return message, [ToolCall(function["name"] or "?", function["arguments"]) for function in functions]
        except (LookupError, AttributeError, RecursionError):  # The parser lets these through on some bad replies.
            return {"role": "assistant", "content": text}, []

    def is_broken_call(self, text: str) -> bool:
        return bool(re.search(r'tool.?call|<function=|"arguments"\s*:', text, re.IGNORECASE))

    def observe(self, results: Shown) -> list[Message]:
        return [
            _message({"role": "tool", "name": call.name, "tool_call_id": CALL_ID.format(number)}, seen)
            if call
            else _message({"role": "user"}, seen)
            for number, (call, seen) in enumerate(results, 1)
        ]
