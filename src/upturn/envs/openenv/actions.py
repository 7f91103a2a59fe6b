"""A server's actions as tools, and its observations as text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from upturn.tools import Tool

STEP = "step"  # The one tool of a server whose action is not a call of MCP tools. OpenEnv keeps the name for itself.
HIDDEN = ("metadata", "done", "reward")


def has_mcp_tools(action: Mapping[str, Any]) -> bool:
    fields = set(action.get("properties", ())) - {"metadata"}
    return fields in (set(), {"type", "tool_name", "arguments"})


def step_tool(action: Mapping[str, Any]) -> Tool:
    """The tags show only each argument's type, so its choices and its meaning go into the description."""
    definitions, properties, notes = action.get("$defs", {}), {}, []
    for name, field in action["properties"].items():
        field = definitions.get(field.get("$ref", "").rpartition("/")[2], {}) | field
        if name != "metadata":
            properties[name] = {key: value for key, value in field.items() if key not in ("title", "$ref")}
            choices = " or ".join(map(str, field.get("enum", ())))
            if note := ", ".join(filter(None, [field.get("description", "").rstrip("."), choices])):
                notes.append(f"{name}: {note}.")
    parameters = {"type": "object", "properties": properties, "required": action.get("required", [])}
    parameters |= {"$defs": definitions} if "$ref" in json.dumps(properties) else {}
    return Tool(STEP, " ".join([*action.get("description", "Act.").split(), *notes]), parameters)


def mcp_tool(listed: Mapping[str, Any]) -> Tool:
    parameters = listed.get("inputSchema") or listed.get("input_schema") or {"type": "object"}
    return Tool(listed["name"], listed.get("description") or "", parameters)


def text_of(observation: Mapping[str, Any], show: Sequence[str] | None) -> str:
    """One field is shown as it is, and several as lines with their names."""
    names = show or [name for name in observation if name not in HIDDEN]
    shown = {name: _plain(value) for name in names if (value := observation.get(name)) not in (None, "", [], {})}
    return "\n".join(shown.values() if len(names) == 1 else (f"{name}: {text}" for name, text in shown.items()))


def result_of(observation: Mapping[str, Any]) -> tuple[str, bool]:
    """What an MCP tool said, and whether that is an error."""
    if error := observation.get("error"):
        return _plain(error.get("message", error) if isinstance(error, dict) else error), True
    result = observation.get("result")
    if not (isinstance(result, dict) and isinstance(result.get("content"), list)):
        return "" if result is None else _plain(result), False
    parts = (part.get("text", f"({part.get('type')})") for part in result["content"])
    return "\n".join(parts), bool(result.get("is_error") or result.get("isError"))


def _plain(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
