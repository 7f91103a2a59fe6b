"""The servers and their tools, as `assets` keeps them. Variables are kept by name, never by value."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from upturn.envs.mcp.config import Server
from upturn.errors import InputError, suggestion
from upturn.store.files import read_versioned, write_json
from upturn.tools import Tool

FILE, FORMAT = "servers.json", 1


@dataclass(frozen=True)
class Listed:
    server: str
    own_name: str  # The server's.
    description: str
    parameters: dict[str, Any]
    read_only: bool

    @property
    def required(self) -> list[str]:
        return list(self.parameters.get("required", ()))


@dataclass(frozen=True)
class Catalog:
    servers: dict[str, Server]
    listed: dict[str, Listed]  # By the name that the policy and the tasks use.
    offered: list[str]  # The others are only for setting up and checking.

    @classmethod
    def of(cls, servers: dict[str, Server], found: Sequence[Listed], patterns: Sequence[str] | None) -> "Catalog":
        uses = Counter(_plain(tool.own_name) for tool in found)
        listed = {
            _plain(t.own_name if uses[_plain(t.own_name)] == 1 else f"{t.server}__{t.own_name}"): t for t in found
        }
        if not listed or len(listed) < len(found):
            raise InputError("two tools of one server have the same name" if listed else "the servers have no tools")
        for pattern in patterns or ():
            if not any(fnmatchcase(name, pattern) for name in listed):
                raise InputError(f"env.tools: no server has a tool {pattern}; {suggestion(pattern, listed):.400}")
        offered = [name for name in listed if patterns is None or any(fnmatchcase(name, p) for p in patterns)]
        return cls(servers, listed, offered)

    @classmethod
    def load(cls, assets: Path) -> "Catalog":
        stored = read_versioned(assets / FILE, FORMAT)
        servers = {name: Server(**entry) for name, entry in stored["servers"].items()}
        return cls(servers, {name: Listed(**entry) for name, entry in stored["tools"].items()}, stored["offered"])

    def save(self, assets: Path) -> None:
        servers = {name: server.model_dump(exclude_defaults=True) for name, server in self.servers.items()}
        tools = {name: asdict(tool) for name, tool in self.listed.items()}
        write_json(assets / FILE, {"format": FORMAT, "servers": servers, "tools": tools, "offered": self.offered})

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {name: Tool(name, tool.description, tool.parameters) for name, tool in self.listed.items()}


def _plain(name: str) -> str:
    """Chat APIs and the tags take fewer characters in a name than MCP does."""
    return re.sub(r"^-|[^\w-]", "_", name, flags=re.ASCII)


def without_titles(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Python servers repeat each argument's name as its title, which only costs tokens."""

    def bare(part: Any) -> dict[str, Any]:
        return {key: value for key, value in part.items() if key != "title"} if isinstance(part, Mapping) else {}

    return bare(schema) | {"properties": {name: bare(part) for name, part in (schema.get("properties") or {}).items()}}
