"""OpenAI's responses."""

import json
import time
from functools import cached_property
from itertools import count
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, PrivateAttr

from upturn.gateway import apis
from upturn.gateway.apis import Body, Echoed, Events, Json, Settings, text_in
from upturn.gateway.apis.content import Contents, ImagePart
from upturn.gateway.calls import Call, Line, Refusal, Reply, tool_from
from upturn.store.log_messages import Said, json_in
from upturn.tools import ToolCall

KEPT_RESPONSES = 2000


class ItemText(Echoed):
    type: Literal["input_text", "output_text", "reasoning_text"]
    text: str


class ItemImage(ImagePart):
    type: Literal["input_image"]
    image_url: str

    @property
    def address(self) -> str:
        return self.image_url


class MessageItem(Echoed):
    type: Literal["message"] = "message"
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[ItemText | ItemImage]

    def said(self, contents: Contents) -> Said:
        return contents.said("system" if self.role == "developer" else self.role, self.content)


class CallItem(Echoed):
    type: Literal["function_call"]
    call_id: str
    name: apis.ToolName
    arguments: str

    def said(self, contents: Contents) -> Said:
        return Said("assistant", calls=[(self.call_id, ToolCall(self.name, json_in(self.arguments or "{}")))])


class ResultItem(Echoed):
    type: Literal["function_call_output"]
    call_id: str
    output: str | list[ItemText | ItemImage]

    def said(self, contents: Contents) -> Said:
        return contents.said("tool", self.output, call_id=self.call_id)


class ReasoningItem(Echoed):
    type: Literal["reasoning"]
    content: list[ItemText] | None = None

    def said(self, contents: Contents) -> Said:
        return Said("assistant", reasoning=text_in(self.content))


class ResponsesTool(Settings):
    type: Literal["function"]
    name: apis.ToolName
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class ResponsesText(Settings):
    format: apis.TextFormat | None = None
    verbosity: apis.Verbosity | None = None


class ResponsesReasoning(Settings):
    effort: Literal["none"] | None = None


class ResponsesRequest(Body):
    path: ClassVar[str] = "/v1/responses"
    answer_keys: ClassVar[tuple[str, ...]] = ("id", "object", "created_at", "model", "status", "output", "usage")

    input: str | Annotated[list[MessageItem | CallItem | ResultItem | ReasoningItem], Field(min_length=1)]
    instructions: str | None = None
    previous_response_id: str | None = None
    store: bool = True  # In memory, and only for `previous_response_id`.
    tools: list[ResponsesTool] = []
    tool_choice: Literal["auto", "none"] = "auto"
    parallel_tool_calls: bool = True
    max_output_tokens: apis.Count | None = None
    temperature: apis.Temperature | None = None
    text: ResponsesText = ResponsesText()
    # Only as they are by default.
    top_p: apis.One = 1
    top_logprobs: int = Field(0, ge=0, le=0)
    include: list[str] = Field([], max_length=0)
    reasoning: ResponsesReasoning | None = None
    truncation: Literal["disabled"] = "disabled"
    background: apis.Off = False
    service_tier: Literal["auto", "default"] = "auto"
    # Labels, which ask for nothing.
    user: str = ""
    safety_identifier: str = ""
    prompt_cache_key: str = ""
    metadata: dict[str, str] = {}

    _said: list[Said] = PrivateAttr()  # The conversation, without what holds only for this response.

    def call(self, line: Line) -> Call:
        if (earlier := self.previous_response_id) is not None and earlier not in line.responses:
            message = f"the previous response {earlier:.80} is not kept; send the whole conversation"
            raise Refusal(400, message, param="previous_response_id", code="previous_response_not_found")
        self._said = [*line.responses[earlier]] if earlier else []
        items = [MessageItem(role="user", content=self.input)] if isinstance(self.input, str) else self.input
        contents = Contents()
        self._said += [own.said(contents) for own in items]
        system = [Said("system", self.instructions)] if self.instructions else []
        tools = [] if self.tool_choice == "none" else self.tools
        return Call(
            self.model,
            apis.told_to_be(self.text.verbosity, [*system, *self._said]),
            [tool_from(own.name, own.description, own.parameters) for own in tools],
            strict=frozenset(own.name for own in tools if own.strict),
            parallel=self.parallel_tool_calls,
            max_tokens=self.max_output_tokens,
            temperature=self.temperature,
        )

    def keep(self, line: Line, reply: Reply) -> None:
        if not self.store:
            return
        calls = [(f"call_{name}", own) for name, own in reply.numbered_calls]
        own = Said("assistant", reply.text, calls, reply.reasoning, call_id=reply.id)
        line.responses[f"resp_{reply.id}"] = [*self._said, own]
        if len(line.responses) > KEPT_RESPONSES:
            line.responses.popitem(last=False)

    def response(self, reply: Reply) -> Json:
        read, written, is_cut = reply.prompt_tokens, len(reply.tokens), reply.finish == "length"
        usage = {
            "input_tokens": read,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": written,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": read + written,
        }
        echoed = {"instructions", "previous_response_id", "max_output_tokens", "temperature", "top_p", "metadata"}
        return {
            "id": f"resp_{reply.id}",
            "object": "response",
            "created_at": self._created,
            "model": reply.model,
            "status": "incomplete" if is_cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if is_cut else None,
            "error": None,
            "output": [*_reasoning(reply), *[_message(reply)] * bool(reply.text or not reply.calls), *_calls(reply)],
            "usage": usage,
            **self.model_dump(include={*echoed, "tools", "tool_choice", "parallel_tool_calls"}),
        }

    def opening(self, reply: Reply) -> Events:
        begun: Json = self.response(reply) | {
            "status": "in_progress",
            "incomplete_details": None,
            "output": [],
            "usage": None,
        }
        yield self._event("created", response=begun)
        yield self._event("in_progress", response=begun)
        for item in _reasoning(reply):
            yield self._event("output_item.added", output_index=0, item=item)
            yield self._event("output_item.done", output_index=0, item=item)

    def more(self, reply: Reply, text: str, *, first: bool) -> Events:
        place = _place_of_text(reply)
        if first:
            item = _message(reply) | {"status": "in_progress", "content": []}
            yield self._event("output_item.added", output_index=place["output_index"], item=item)
            yield self._event("content_part.added", **place, part=_part(""))
        yield self._event("output_text.delta", **place, delta=text, logprobs=[])

    def closing(self, reply: Reply) -> Events:
        if not (reply.text or reply.calls):
            yield from self.more(reply, "", first=True)
        whole = self.response(reply)
        for index, item in enumerate(whole["output"]):
            if item["type"] == "reasoning":
                continue
            if item["type"] == "message":
                yield self._event("output_text.done", **_place_of_text(reply), text=reply.text, logprobs=[])
                yield self._event("content_part.done", **_place_of_text(reply), part=_part(reply.text))
            else:
                place, arguments = {"item_id": item["id"], "output_index": index}, item["arguments"]
                begun = item | {"status": "in_progress", "arguments": ""}
                yield self._event("output_item.added", output_index=index, item=begun)
                yield self._event("function_call_arguments.delta", **place, delta=arguments)
                yield self._event("function_call_arguments.done", **place, arguments=arguments, name=item["name"])
            yield self._event("output_item.done", output_index=index, item=item)
        yield self._event(whole["status"], response=whole)

    def failure(self, refusal: Refusal) -> Json:
        error = self.error(refusal)
        return error | error["error"] | {"type": "error", "sequence_number": next(self._numbers)}

    @cached_property
    def _created(self) -> int:
        return int(time.time())

    @cached_property
    def _numbers(self) -> "count[int]":
        return count()

    def _event(self, kind: str, **fields: Any) -> Json:
        return {"type": f"response.{kind}", "sequence_number": next(self._numbers), **fields}


def _reasoning(reply: Reply) -> list[Json]:
    content = [{"type": "reasoning_text", "text": reply.reasoning}]
    return [{"type": "reasoning", "id": f"rs_{reply.id}", "summary": [], "content": content}] * bool(reply.reasoning)


def _part(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": []}


def _message(reply: Reply) -> Json:
    state = {"role": "assistant", "status": "incomplete" if reply.finish == "length" else "completed"}
    return {"type": "message", "id": f"msg_{reply.id}", **state, "content": [_part(reply.text)]}


def _place_of_text(reply: Reply) -> Json:
    return {"item_id": f"msg_{reply.id}", "output_index": len(_reasoning(reply)), "content_index": 0}


def _calls(reply: Reply) -> list[Json]:
    return [
        {
            "type": "function_call",
            "id": f"fc_{name}",
            "call_id": f"call_{name}",
            "name": call.name,
            "arguments": json.dumps(call.arguments, ensure_ascii=False),
            "status": "completed",
        }
        for name, call in reply.numbered_calls
    ]
