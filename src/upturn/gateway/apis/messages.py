"""Anthropic's messages."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, ClassVar, Literal

from pydantic import Field

from upturn.gateway import apis
from upturn.gateway.apis import Body, Echoed, Events, Json, Settings, text_in
from upturn.gateway.apis.content import Contents, ImagePart
from upturn.gateway.calls import Call, Line, Refusal, Reply, tool_from
from upturn.store.log_messages import Said
from upturn.tools import ToolCall

FINISH = {"end": "end_turn", "stop_string": "stop_sequence", "calls": "tool_use", "length": "max_tokens", None: None}
ERRORS = {401: "authentication_error", 403: "permission_error", 404: "not_found_error", 413: "request_too_large"}


class TextBlock(Echoed):
    type: Literal["text"]
    text: str


class ImageSource(Echoed):
    type: Literal["base64"]
    data: str


class ImageBlock(ImagePart):
    type: Literal["image"]
    source: ImageSource

    @property
    def address(self) -> str:
        return f"data:;base64,{self.source.data}"


class ThinkingBlock(Echoed):
    type: Literal["thinking"]
    thinking: str


class CallBlock(Echoed):
    type: Literal["tool_use"]
    id: str
    name: apis.ToolName
    input: Json


class ResultBlock(Echoed):
    type: Literal["tool_result"]
    tool_use_id: str
    content: str | list[TextBlock | ImageBlock] | None = None
    is_error: bool | None = None


class BlockMessage(Echoed):
    role: Literal["user", "assistant", "system"]
    content: str | list[TextBlock | ImageBlock | ThinkingBlock | CallBlock | ResultBlock]

    def said(self, contents: Contents) -> Iterator[Said]:
        blocks = self.content if isinstance(self.content, list) else []
        for is_shown, run in groupby(blocks, lambda block: isinstance(block, TextBlock | ImageBlock)):
            own = list(run)
            if is_shown and any(isinstance(block, ImageBlock) for block in own):
                yield contents.said(self.role, own)
            else:
                yield from self._each(own, contents)
        if not blocks:
            yield Said(self.role, str(self.content or ""))

    def _each(self, blocks: list[Any], contents: Contents) -> Iterator[Said]:
        for block in blocks:
            if isinstance(block, ResultBlock):
                said = contents.said("tool", block.content, call_id=block.tool_use_id)
                is_unsaid = block.is_error and not said.text.lower().startswith("error")
                yield replace(said, text=f"Error: {said.text}") if is_unsaid else said
            elif isinstance(block, CallBlock):
                yield Said("assistant", calls=[(block.id, ToolCall(block.name, block.input))])
            elif isinstance(block, ThinkingBlock):
                yield Said("assistant", reasoning=block.thinking)
            else:
                yield Said(self.role, block.text)


class MessagesTool(Settings):
    type: Literal["custom"] | None = None
    name: apis.ToolName
    description: str | None = None
    input_schema: Json
    strict: bool | None = None
    cache_control: Json | None = None


class MessagesToolChoice(Settings):
    type: Literal["auto", "none"]
    disable_parallel_tool_use: bool = False


class MessagesThinking(Settings):
    type: Literal["disabled"]


class MessagesRequest(Body):
    path: ClassVar[str] = "/v1/messages"
    answer_keys: ClassVar[tuple[str, ...]] = ("id", "type", "role", "model", "content", "stop_reason", "usage")

    messages: list[BlockMessage] = Field(min_length=1)
    system: str | list[TextBlock] = ""
    tools: list[MessagesTool] = []
    tool_choice: MessagesToolChoice = MessagesToolChoice(type="auto")
    max_tokens: apis.Count | None = None
    temperature: apis.Temperature | None = None
    stop_sequences: list[apis.StopString] = Field([], max_length=apis.MOST_STOP_STRINGS)
    # Only as they are by default.
    top_p: apis.One = 1
    thinking: MessagesThinking | None = None
    service_tier: Literal["auto", "standard_only"] = "auto"
    # Labels, which ask for nothing. Every prefix is cached anyway.
    metadata: dict[str, Any] = {}
    cache_control: Json | None = None

    def call(self, line: Line) -> Call:
        system = [Said("system", text_in(self.system))] if self.system else []
        tools, contents = [] if self.tool_choice.type == "none" else self.tools, Contents()
        return Call(
            self.model,
            [*system, *(said for message in self.messages for said in message.said(contents))],
            [tool_from(own.name, own.description, own.input_schema) for own in tools],
            strict=frozenset(own.name for own in tools if own.strict),
            parallel=not self.tool_choice.disable_parallel_tool_use,
            max_tokens=self.max_tokens,
            temperature=self.temperature,
            stop=self.stop_sequences,
        )

    def response(self, reply: Reply) -> Json:
        return {
            "id": f"msg_{reply.id}",
            "type": "message",
            "role": "assistant",
            "model": reply.model,
            "content": [*_thinking(reply), *[_text(reply.text)] * bool(reply.text or not reply.calls), *_calls(reply)],
            **_ending(reply),
            "usage": {"input_tokens": reply.prompt_tokens, "output_tokens": len(reply.tokens)},
        }

    def opening(self, reply: Reply) -> Events:
        begun: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
        yield {"type": "message_start", "message": self.response(reply) | begun}
        for block in _thinking(reply):
            yield from _block(0, block | {"thinking": ""}, {"type": "thinking_delta", "thinking": reply.reasoning})

    def more(self, reply: Reply, text: str, *, first: bool) -> Events:
        start, delta, _ = _block(len(_thinking(reply)), _text(""), {"type": "text_delta", "text": text})
        yield from (start, delta) if first else (delta,)

    def closing(self, reply: Reply) -> Events:
        if not (reply.text or reply.calls):
            yield from self.more(reply, "", first=True)
        for index, block in enumerate(self.response(reply)["content"]):
            if block["type"] == "text":
                yield {"type": "content_block_stop", "index": index}
            elif block["type"] == "tool_use":
                delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"], ensure_ascii=False)}
                yield from _block(index, block | {"input": {}}, delta)
        yield {"type": "message_delta", "delta": _ending(reply), "usage": {"output_tokens": len(reply.tokens)}}
        yield {"type": "message_stop"}

    @staticmethod
    def error(refusal: Refusal) -> Json:
        kind = ERRORS.get(refusal.status, "api_error" if refusal.status >= 500 else "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def _text(text: str) -> Json:
    return {"type": "text", "text": text}


def _thinking(reply: Reply) -> list[Json]:
    return [{"type": "thinking", "thinking": reply.reasoning, "signature": ""}] * bool(reply.reasoning)


def _calls(reply: Reply) -> list[Json]:
    numbered = reply.numbered_calls
    return [{"type": "tool_use", "id": f"toolu_{name}", "name": c.name, "input": c.arguments} for name, c in numbered]


def _ending(reply: Reply) -> Json:
    return {"stop_reason": FINISH[reply.finish], "stop_sequence": None if reply.calls else reply.stop_string}


def _block(index: int, begun: Json, delta: Json) -> list[Json]:
    return [
        {"type": "content_block_start", "index": index, "content_block": begun},
        {"type": "content_block_delta", "index": index, "delta": delta},
        {"type": "content_block_stop", "index": index},
    ]
