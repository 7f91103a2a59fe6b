"""The environment of one episode."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial
from typing import Any

from upturn.records import Message, Verdict
from upturn.tools import BadCall, NotHeard, Observation, Tool, ToolCall, observe, tools_of

Teacher = Generator[ToolCall, Observation, None]  # Yields each call and is sent what came of it.


@dataclass(frozen=True)
class Budget:
    """Limits of one episode that are tighter than those of the params."""

    turns: int | None = None
    tokens: int | None = None  # Sampled ones, over all turns.


@dataclass(frozen=True)
class Partner:
    """A seat that the environment fills with an opponent or a user, and that a policy can take instead."""

    opening: list[Message]  # It ends with a user's message, to which the first news is added.
    has_tools: bool = False  # The agent's. Without them it speaks.
    is_scripted: bool = False  # Observations hold an `example` for it, so the cold start can teach it.


class Instance(ABC):
    """Used once: `opening`, any number of calls, `verdict`, `close`. The same calls must give the same results.

    Its `@tool` methods return text or an `Observation`. Those that are not `async` run in a thread.
    """

    @abstractmethod
    async def opening(self) -> list[Message]:
        """The messages that the policy starts from."""

    @abstractmethod
    async def verdict(self) -> Verdict | None:
        """Whether the task is done, however the episode ended. None if the task has no reference."""

    @property
    def tools(self) -> list[Tool]:
        """Read once, after `opening`. For tools that are not methods, override this and `call`."""
        return list(tools_of(type(self)).values())

    @property
    def budget(self) -> Budget:
        return Budget()

    @property
    def partner(self) -> Partner | None:
        """Read once, after `opening`."""
        return None

    async def hand_over(self) -> None:
        """Called before any call. From then on, the call after an observation with `for_other` is the other seat's."""
        raise NotImplementedError

    async def hear(self, text: str) -> Observation:
        """Take a reply that calls no tool, such as words to a customer."""
        raise NotHeard

    async def call(self, call: ToolCall) -> Observation:
        if call.is_speech:
            return await self.hear(call.text)
        arguments = self.checked(call)
        return await observe(partial(getattr(self, call.name), **arguments))

    def checked(self, call: ToolCall) -> dict[str, Any]:
        """The call's arguments. It raises `BadCall` unless they fit one of the tools."""
        tools = {tool.name: tool for tool in self.tools}
        if call.name not in tools:
            raise BadCall(f"there is no tool {call.name!s:.40}; use {', '.join(tools) or 'plain text':.300}")
        return tools[call.name].check(call.arguments)

    async def snapshot(self) -> "Instance | None":
        """An independent copy in the same state. With None, a fork replays the calls so far."""
        return None

    async def as_reference(self) -> Any:
        """The reference under which what has been done is right, for a task that a model made up.

        None if nothing has been done that could be checked, or if the answer rests on nothing that the tools said.
        """
        return None

    async def close(self) -> None:  # noqa: B027  Most instances hold nothing.
        """Free what the episode held."""
