"""Who writes an episode's replies: the policy, an environment's script, or another model."""

import json
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any
from weakref import WeakKeyDictionary

from upturn.engines.actions import Tags
from upturn.engines.sampler import Request, Sample, Sampler
from upturn.envs import Teacher
from upturn.errors import Outage
from upturn.models import ChatModel
from upturn.records import Message
from upturn.rollout.play import EnvironmentFailure, Play
from upturn.tools import NotHeard, ToolCall, run_detached


@dataclass(frozen=True)
class PolicySpeaker:
    sampler: Sampler
    temperature: float

    async def __call__(self, play: Play, request: Request) -> Sample:
        return await self.sampler.sample(request)


class Script:
    """The environment's teacher."""

    temperature = 1.0

    def __init__(self) -> None:
        self._teachers: WeakKeyDictionary[Play, Teacher] = WeakKeyDictionary()

    async def __call__(self, play: Play, request: Request) -> Sample:
        if not play.results:
            self._teachers[play] = play.arena.world.teacher(play.task, Random(play.seed))
        try:
            call = self._teachers[play].send(play.results[-1][-1][1]) if play.results else next(self._teachers[play])
        except StopIteration:
            raise EnvironmentFailure("the teacher stopped before the episode was over") from None
        return Sample(play.renderer.write(call)[: request.max_tokens])


@dataclass(frozen=True)
class ChatSpeaker:
    """Another model plays in its own action format. Its first call of a turn is recorded as the policy would write it.

    So the policy can be trained on the episode, and the limits on tokens mean the same for both.
    """

    model: ChatModel
    temperature: float = 1.0

    async def __call__(self, play: Play, request: Request) -> Sample:
        tools = play.tools
        tags = Tags(tools) if self.model.actions == "tags" else None
        messages = _in_tags(play, tags) if tags else _in_tool_calls(play)
        schemas = None if tags else [tool.schema for tool in tools]
        try:
            reply = await run_detached(lambda: self.model.chat(messages, schemas, seed=request.seed))
        except Outage as error:
            raise EnvironmentFailure(str(error)) from None
        calls = tags.read((), reply["content"], (), False)[1] if tags else _calls(reply)
        said = next((call for call in calls if _can_be_written(call, play)), reply["content"])
        return Sample(play.renderer.write(said)[: request.max_tokens], model=self.model.name)


def _can_be_written(call: ToolCall, play: Play) -> bool:
    return isinstance(call.arguments, dict) and any(tool.name == call.name for tool in play.tools)


def _calls(reply: Message) -> list[ToolCall]:
    calls = []
    for entry in reply.get("tool_calls") or ():
        with suppress(ValueError, LookupError, TypeError, RecursionError):
            arguments = entry["function"]["arguments"] or "{}"
            arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
            calls.append(ToolCall(entry["function"]["name"], arguments))
    return calls


def _in_tags(play: Play, tags: Tags) -> list[Message]:
    messages = tags.introduce(play.brief)
    for turn, results in zip(play.turns, play.results, strict=True):
        for call, seen in results:
            messages += [tags.write(call) if call else _said(turn.message), *tags.observe([(call, seen.text)])]
    return messages


def _in_tool_calls(play: Play) -> list[Message]:
    messages = list(play.brief)
    for turn, results in zip(play.turns, play.results, strict=True):
        for call, seen in results:
            if call is None:
                text = f"Error: {NotHeard()}" if seen.signals.get("malformed") else seen.text
                messages += [_said(turn.message), {"role": "user", "content": text}]
                continue
            name = f"call{len(messages):05}"
            function: dict[str, Any] = {"name": call.name, "arguments": json.dumps(call.arguments)}
            messages += [
                {"role": "assistant", "tool_calls": [{"id": name, "type": "function", "function": function}]},
                {"role": "tool", "tool_call_id": name, "content": seen.text},
            ]
    return messages


def _said(message: Message) -> Message:
    return {"role": "assistant", "content": message.get("content") or "(nothing)"}
