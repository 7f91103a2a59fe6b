"""A finished episode as messages and calls, whatever model and action format played it. It can stand in for its
environment.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from upturn.engines.actions import Tags
from upturn.engines.rendering import Renderer
from upturn.envs import Instance, World
from upturn.images import images_of
from upturn.records import AGENT, Episode, Ids, Message, Stop, Turn, text_of
from upturn.rollout.chat import Chat, Exchange
from upturn.rollout.speakers import native_calls
from upturn.settings import EpisodeSettings
from upturn.tools import Observation, Tool, ToolCall, speech


def tools_in(episode: Episode) -> list[Tool]:
    functions = (schema["function"] for schema in episode.tools)
    return [Tool(own["name"], own.get("description", ""), own.get("parameters", {})) for own in functions]


def calls_in(turn: Turn, tools: Sequence[Tool]) -> list[ToolCall]:
    return native_calls(turn.message) or Tags(tools).read((), turn.message.get("content") or "", (), False)[1]


def is_one_conversation(episode: Episode) -> bool:
    """Whether one role played it, and its agent took nothing back. Only such an episode has a `Recording`."""
    is_plain = (turn.role == AGENT and not turn.signals.get("settled") for turn in episode.turns)
    return episode.stop is not Stop.INFRASTRUCTURE_ERROR and bool(episode.turns) and all(is_plain)


@dataclass(frozen=True)
class Step:
    turn: Turn
    text: str  # Beside the calls.
    calls: list[ToolCall]

    @property
    def seen(self) -> str:
        return "\n".join(map(text_of, self.turn.observation))

    @property
    def actions(self) -> list[ToolCall]:
        return self.calls or [speech(self.text)]

    def written(self, renderer: Renderer) -> Ids:
        whole = renderer.write_whole(self.text, self.calls, self.turn.message.get("reasoning_content") or "")
        return whole[1] if whole else renderer.write(self.calls[0] if self.calls else self.text)

    def results(self) -> list[Observation]:
        """One for each action."""
        if len(self.turn.observation) == len(self.actions):
            return [Observation(text_of(message), images=images_of(message)) for message in self.turn.observation]
        images = tuple(image for message in self.turn.observation for image in images_of(message))
        return [Observation("")] * (len(self.actions) - 1) + [Observation(self.seen, images=images)]


@dataclass(frozen=True)
class Recording:
    brief: list[Message]
    tools: list[Tool]
    steps: list[Step]  # Without the turns that reached no environment, such as summaries.
    in_tags: bool

    @classmethod
    def of(cls, episode: Episode) -> Self:
        tools, (first, *rest) = tools_in(episode), episode.opening or [{"role": "user", "content": ""}]
        listed = Tags(tools).introduce([{"role": "system", "content": ""}])[0]["content"]
        bare = first["content"].replace(listed, "", 1) if first["content"] != listed[1:] else ""
        brief = [{**first, "content": bare}, *rest] if bare or not rest else rest
        acted = [turn for turn in episode.turns if turn.observation or turn is episode.turns[-1]]
        return cls(brief, tools, [_step(turn, tools) for turn in acted], bare != first["content"])

    def world(self, real: World) -> World:
        """Whatever is called, the recorded results come back in their order. There is no verdict."""
        return replace(real, start=lambda task: _Playback(self))

    def restated(self, episode: Episode, renderer: Renderer, limits: EpisodeSettings | None = None) -> Episode:
        """In the tokens and the action format of another model, as one conversation."""
        chat, turns = Chat("", renderer, self.brief, self.tools), []
        opening = tuple(chat.opening)
        for step in self.steps:
            prompt, ids = chat.prompt, step.written(chat.renderer)
            calls: Sequence[ToolCall | None] = step.calls or (None,)
            results = tuple(zip(calls, step.results(), strict=True))
            chat.exchanges.append(Exchange(chat.renderer, ids, chat.renderer.read(ids, prompt)[0], results))
            turn = replace(step.turn, prompt_ids=prompt, sampled_ids=ids, logprobs=None, spans={})
            seen = tuple(chat.last_shown) if step.turn.observation else ()
            turns.append(replace(turn, message=chat.exchanges[-1].message, observation=seen))
            chat.drop_images(limits or EpisodeSettings())
        return replace(episode, opening=opening, turns=tuple(turns))


def _step(turn: Turn, tools: Sequence[Tool]) -> Step:
    text, known = turn.message.get("content") or "", {tool.name for tool in tools}
    calls = calls_in(turn, tools)
    if not all(call.name in known and isinstance(call.arguments, dict) for call in calls):
        return Step(turn, text_of(turn.message), [])  # A malformed call stays as it was written.
    if calls and not turn.message.get("tool_calls"):
        text = text[: text.find(f"<{calls[0].name}")].rstrip()
    return Step(turn, text, calls)


class _Playback(Instance):
    def __init__(self, recording: Recording) -> None:
        self.recording = recording
        self.results = deque(seen for step in recording.steps for seen in step.results())

    async def opening(self) -> list[Message]:
        return self.recording.brief

    @property
    def tools(self) -> list[Tool]:
        return self.recording.tools

    async def call(self, call: ToolCall) -> Observation:
        return self.results.popleft()

    async def verdict(self) -> None:
        return None
