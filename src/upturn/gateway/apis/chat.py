"""OpenAI's chat completions."""

import json
import time
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from upturn.gateway import apis
from upturn.gateway.apis import Body, Echoed, Events, Json, Settings
from upturn.gateway.apis.content import Contents, ImagePart
from upturn.gateway.calls import Call, Line, Reply, tool_from
from upturn.store.log_messages import Said, json_in
from upturn.tools import ToolCall

FINISH = {"end": "stop", "stop_string": "stop", "calls": "tool_calls", "length": "length", None: None}


class ChatText(Echoed):
    type: Literal["text"]
    text: str


class ChatImageUrl(Echoed):
    url: str


class ChatImage(ImagePart):
    type: Literal["image_url"]
    image_url: ChatImageUrl

    @property
    def address(self) -> str:
        return self.image_url.url


class ChatArguments(Echoed):
    name: apis.ToolName
    arguments: str


class ChatToolCall(Echoed):
    id: str
    function: ChatArguments


class ChatMessage(Echoed):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: str | list[ChatText | ChatImage] | None = None
    reasoning_content: str | None = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None
    function_call: None = None
    audio: None = None

    def said(self, contents: Contents) -> Said:
        calls = [
            (c.id, ToolCall(c.function.name, json_in(c.function.arguments or "{}"))) for c in self.tool_calls or ()
        ]
        role = "system" if self.role == "developer" else self.role
        reasoning, call_id = self.reasoning_content or "", self.tool_call_id or ""
        return contents.said(role, self.content, calls=calls, reasoning=reasoning, call_id=call_id)


class ChatFunction(Settings):
    name: apis.ToolName
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None


class ChatTool(Settings):
    type: Literal["function"]
    function: ChatFunction


class ChatStreamOptions(Settings):
    include_usage: bool | None = None
    include_obfuscation: apis.Off | None = None


class ChatRequest(Body):
    path: ClassVar[str] = "/v1/chat/completions"
    answer_keys: ClassVar[tuple[str, ...]] = ("id", "object", "created", "model", "choices", "usage")

    messages: list[ChatMessage] = Field(min_length=1)
    tools: list[ChatTool] = []
    tool_choice: Literal["auto", "none"] = "auto"
    parallel_tool_calls: bool = True
    max_tokens: apis.Count | None = None
    max_completion_tokens: apis.Count | None = None
    temperature: apis.Temperature | None = None
    seed: int | None = None
    stop: apis.StopString | Annotated[list[apis.StopString], Field(max_length=apis.MOST_STOP_STRINGS)] = []
    logprobs: bool = False
    stream_options: ChatStreamOptions = ChatStreamOptions()
    verbosity: apis.Verbosity | None = None
    # Only as they are by default.
    reasoning_effort: Literal["none"] = "none"
    n: int = Field(1, ge=1, le=1)
    top_p: apis.One = 1
    top_logprobs: int = Field(0, ge=0, le=0)
    frequency_penalty: apis.Zero = 0
    presence_penalty: apis.Zero = 0
    logit_bias: dict[str, float] = Field({}, max_length=0)
    response_format: apis.TextFormat | None = None
    modalities: list[Literal["text"]] = []
    service_tier: Literal["auto", "default"] = "auto"
    store: apis.Off = False
    # Labels, which ask for nothing.
    user: str = ""
    safety_identifier: str = ""
    prompt_cache_key: str = ""
    metadata: dict[str, Any] = {}

    def call(self, line: Line) -> Call:
        contents = Contents()
        functions = [tool.function for tool in self.tools if self.tool_choice != "none"]
        return Call(
            self.model,
            apis.told_to_be(self.verbosity, [message.said(contents) for message in self.messages]),
            [tool_from(own.name, own.description, own.parameters) for own in functions],
            strict=frozenset(own.name for own in functions if own.strict),
            parallel=self.parallel_tool_calls,
            max_tokens=min(filter(None, [self.max_tokens, self.max_completion_tokens]), default=None),
            temperature=self.temperature,
            seed=self.seed,
            stop=[self.stop] if isinstance(self.stop, str) else self.stop,
        )

    def response(self, reply: Reply) -> Json:
        message = {"role": "assistant", "content": reply.text or (None if reply.calls else ""), **_reasoning(reply)}
        message |= {"tool_calls": _calls(reply)} if reply.calls else {}
        choice = {"index": 0, "message": message, **self._ending(reply)}
        return self._head(reply, "chat.completion") | {"choices": [choice], "usage": _usage(reply)}

    def opening(self, reply: Reply) -> Events:
        yield self._chunk(reply, {"role": "assistant", **_reasoning(reply)})

    def more(self, reply: Reply, text: str, *, first: bool) -> Events:
        yield self._chunk(reply, {"content": text})

    def closing(self, reply: Reply) -> Events:
        if not (reply.text or reply.calls):
            yield self._chunk(reply, {"content": ""})
        for index, call in enumerate(_calls(reply)):
            yield self._chunk(reply, {"tool_calls": [{"index": index, **call}]})
        yield self._chunk(reply, {}, **self._ending(reply))
        if self.stream_options.include_usage:
            yield self._chunk(reply, {}) | {"choices": [], "usage": _usage(reply)}
        yield "[DONE]"

    @cached_property
    def _created(self) -> int:
        return int(time.time())

    def _head(self, reply: Reply, kind: str) -> Json:
        return {"id": f"chatcmpl-{reply.id}", "object": kind, "created": self._created, "model": reply.model}

    def _chunk(self, reply: Reply, delta: Json, **ending: Any) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": None, **ending}
        return self._head(reply, "chat.completion.chunk") | {"choices": [choice]}

    def _ending(self, reply: Reply) -> Json:
        known = ((text, value) for text, value in reply.tokens if self.logprobs and value is not None)
        tokens = [{"token": t, "logprob": value, "bytes": list(t.encode()), "top_logprobs": []} for t, value in known]
        return {"finish_reason": FINISH[reply.finish], "logprobs": {"content": tokens} if self.logprobs else None}


def _reasoning(reply: Reply) -> Json:
    return {"reasoning_content": reply.reasoning} if reply.reasoning else {}


def _calls(reply: Reply) -> list[Json]:
    return [
        {
            "id": f"call_{name}",
            "type": "function",
            "function": {"name": call.name, "arguments": json.dumps(call.arguments, ensure_ascii=False)},
        }
        for name, call in reply.numbered_calls
    ]


def _usage(reply: Reply) -> Json:
    read, written = reply.prompt_tokens, len(reply.tokens)
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
