"""Who writes an episode's replies: the policy, another model, or each role's own."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from upturn.engines.actions import Tags
from upturn.engines.sampler import Request, Sample, Sampler
from upturn.errors import Outage
from upturn.images import with_images
from upturn.models import ChatModel
from upturn.records import Message, Stop, Turn
from upturn.rollout.chat import Chat
from upturn.rollout.play import Ended, Play, Speaker
from upturn.rollout.roles import Role
from upturn.rollout.stand import EnvironmentFailure
from upturn.threads import run_detached
from upturn.tools import NotHeard, ToolCall


@dataclass(frozen=True)
class PolicySpeaker:
    sampler: Sampler
    temperature: float

    async def __call__(self, play: Play, request: Request) -> Sample:
        return await self.sampler.sample(replace(request, group=play.task.id))


@dataclass(frozen=True)
class Relay:
    """A speaker that passes requests on. Subclasses change some of them, or their replies."""

    inner: Speaker

    @property
    def temperature(self) -> float:
        return self.inner.temperature

    async def __call__(self, play: Play, request: Request) -> Sample:
        return await self.inner(play, request)


@dataclass(frozen=True)
class Cast(Relay):
    """Sends each role to its own model. A demonstration teaches every role that has the policy's network."""

    roles: Mapping[str, Role]

    async def __call__(self, play: Play, request: Request) -> Sample:
        if (role := self.roles.get(name := play.cue.chat.role)) is None:
            return await self.inner(play, request)
        teaches = play.arena.purpose == "demonstration"
        speaker = ChatSpeaker(role.other) if role.other and not teaches else self.inner
        sample = await speaker(play, replace(request, weights=name))
        return replace(sample, given=bool(role.other) or not (role.is_trained or teaches))


@dataclass(frozen=True)
class Dictated(Relay):
    """Says the `lines`, one a turn. After them the episode ends, or with `goes_on`, the inner speaker takes over."""

    lines: Sequence[Sample]
    goes_on: bool = False

    async def __call__(self, play: Play, request: Request) -> Sample:
        if len(play.turns) < len(self.lines):
            line = self.lines[len(play.turns)]
            return replace(line, ids=line.ids[: request.max_tokens])
        if self.goes_on:
            return await self.inner(play, request)
        raise Ended(Stop.TURN_LIMIT)


def lines_of(turns: Sequence[Turn], *, given: bool = False) -> list[Sample]:
    """For `Dictated`. In another context, the turns' log-probabilities would mean nothing."""
    return [Sample(turn.sampled_ids, given=given or turn.given) for turn in turns]


@dataclass(frozen=True)
class ChatSpeaker:
    """Another model plays in its own action format. Its first call of a turn is recorded as the policy would write it.

    So the policy can be trained on the episode, and the limits on tokens mean the same for both.
    """

    model: ChatModel
    temperature: float = 1.0

    async def __call__(self, play: Play, request: Request) -> Sample:
        chat = play.cue.chat
        tags = Tags(chat.tools) if self.model.actions == "tags" else None
        messages = _in_tags(chat, tags) if tags else _in_tool_calls(chat)
        schemas = None if tags else [tool.schema for tool in chat.tools]
        try:
            reply = await run_detached(lambda: self.model.chat(messages, schemas, seed=request.seed))
        except Outage as error:
            raise EnvironmentFailure(str(error)) from None
        calls = tags.read((), reply["content"], (), False)[1] if tags else native_calls(reply)
        said = next((call for call in calls if _can_be_written(call, chat)), reply["content"])
        return Sample(chat.renderer.write(said)[: request.max_tokens], model=self.model.name)


def _can_be_written(call: ToolCall, chat: Chat) -> bool:
    return isinstance(call.arguments, dict) and any(tool.name == call.name for tool in chat.tools)


def native_calls(reply: Message) -> list[ToolCall]:
    calls = []
    for entry in reply.get("tool_calls") or ():
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            arguments = entry["function"]["arguments"] or "{}"
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            calls.append(ToolCall(entry["function"]["name"], arguments))
    return calls


def _in_tags(chat: Chat, tags: Tags) -> list[Message]:
    messages = tags.introduce(chat.brief)
    for exchange in chat.exchanges:
        for call, seen in exchange.answers:
            messages += [tags.write(call) if call else _said(exchange.message), *tags.observe([(call, seen)])]
    return messages


def _in_tool_calls(chat: Chat) -> list[Message]:
    messages = list(chat.brief)
    for exchange in chat.exchanges:
        for call, seen in exchange.answers:
            if call is None:
                text = f"Error: {NotHeard()}" if seen.signals.get("malformed") else seen.text
                messages += [_said(exchange.message), with_images({"role": "user", "content": text}, seen.images)]
                continue
            name = f"call{len(messages):05}"
            function: dict[str, Any] = {"name": call.name, "arguments": json.dumps(call.arguments)}
            messages += [
                {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]},
                with_images({"role": "tool", "tool_call_id": name, "content": seen.text}, seen.images),
            ]
    return messages


def _said(message: Message) -> Message:
    return {"role": "assistant", "content": message.get("content") or "(nothing)"}
