"""Tools for logs that do not say which the assistant had."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from upturn.envs.attempt import Attempt
from upturn.recipes import environment_of
from upturn.records import Task
from upturn.settings import Settings
from upturn.store.conversations import Conversation
from upturn.threads import run_to_end
from upturn.tools import Tool, ToolCall

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}


def with_tools(conversations: Sequence[Conversation], own_tools: Callable[[], Sequence[Tool]]) -> list[Conversation]:
    """Those that declare none all get the same, since a list of only the tools used would give the answer away.

    They are the environment's if it has all that are called, so that the prompts are those of RL.
    """
    calls = [call for conversation in conversations if conversation.tools is None for call in _calls(conversation)]
    shared = _inferred(calls)
    if calls and _cover(own := list(own_tools()), calls):
        shared = own

    def completed(conversation: Conversation) -> list[Tool]:
        if conversation.tools is None:
            return shared
        declared = {tool.name for tool in conversation.tools}
        unknown = _inferred([call for call in _calls(conversation) if call.name not in declared])
        if unknown:
            conversation.changes["tools called but not declared"] += len(unknown)
        return conversation.tools + unknown

    return [replace(conversation, tools=completed(conversation)) for conversation in conversations]


def tools_when_needed(settings: Settings, task: Task, assets: Path) -> Callable[[], list[Tool]]:
    """The environment's tools, which only an episode knows."""

    async def opened() -> list[Tool]:
        environment = environment_of(settings)
        try:
            async with Attempt(environment.world(assets), task) as attempt:
                return list(attempt.instance.tools)
        finally:
            environment.close()

    return cache(lambda: run_to_end(opened()))


def _calls(conversation: Conversation) -> list[ToolCall]:
    return [call for exchange in conversation.exchanges for call in exchange.calls]


def _cover(tools: Sequence[Tool], calls: Sequence[ToolCall]) -> bool:
    arguments = {tool.name: tool.parameters.get("properties", {}).keys() for tool in tools}
    return all(call.name in arguments and call.arguments.keys() <= arguments[call.name] for call in calls)


def _inferred(calls: Sequence[ToolCall]) -> list[Tool]:
    by_name = defaultdict(list)
    for call in calls:
        by_name[call.name].append(call.arguments)
    return [Tool(name, "", _schema(by_name[name])) for name in sorted(by_name)]


def _schema(uses: list[dict[str, Any]]) -> dict[str, Any]:
    types: dict[str, set[str]] = defaultdict(set)
    for arguments in uses:
        for name, value in arguments.items():
            types[name].update([JSON_TYPES[type(value)]] if type(value) in JSON_TYPES else [])
    properties = {}
    for name, found in types.items():
        found = found - {"integer"} if "number" in found else found
        properties[name] = {"type": found.pop()} if len(found) == 1 else {}
    required = [name for name in properties if all(name in arguments for arguments in uses)]
    return {"type": "object", "properties": properties, "required": required}
