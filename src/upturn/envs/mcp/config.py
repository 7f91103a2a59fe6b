"""The `mcpServers` file, as Claude Desktop, Claude Code, Cursor and VS Code write it."""

import re
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from upturn.envs.mcp.variables import refuse_secrets
from upturn.errors import InputError
from upturn.parts import Options
from upturn.store.readers import read_json, read_text

OWN_VARIABLES = ("FOLDER", "workspaceFolder", "PORT")
SPELLINGS = {"serverUrl": "url", "httpUrl": "url", "transport": "type", "transportType": "type"}
# These say how another host is to treat the server, and not how to reach it.
OF_OTHER_HOSTS = {
    "alwaysAllow",
    "autoApprove",
    "description",
    "disabled",
    "gallery",
    "name",
    "timeout",
    "trust",
    "version",
}
SHAPES = {"args": (list, "a list"), "env": (dict, "a map"), "headers": (dict, "a map"), "url": (str, "text")}
STRING = r'("(?:[^"\\\n]|\\.)*")'


class Server(Options):
    """With `command`, a process for each episode. With `url`, HTTP. With `factory`, an object in this process."""

    type: Literal["stdio", "http", "sse"] | None = None
    command: str | None = Field(default=None, min_length=1)
    args: list[str] = []
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    factory: str | None = None

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if bool(self.factory) == bool(self.command or self.url):
            raise ValueError("it needs a command, a url or both; or else a factory")
        if self.url and not self.url.startswith(("http://", "https://", "${")):
            raise ValueError("its url should be an address such as http://localhost:8000/mcp")
        if self.command and self.url and "${PORT}" not in self.url:
            raise ValueError("with a command and a url, each episode starts a server, so the url needs ${PORT}")
        if self.type in ("http", "sse") and not self.url:
            raise ValueError(f"its type is {self.type}, so it needs a url")
        if any("${input:" in text for text in self.texts):
            raise ValueError("only an editor can ask for ${input:...}; write ${NAME}, and set that variable")
        refuse_secrets(self.env | self.headers, [*self.args, self.url or ""])
        return self

    @property
    def texts(self) -> list[str]:
        """All that may hold variables."""
        return [self.command or "", *self.args, *self.env.values(), self.url or "", *self.headers.values()]


def read_config(path: Path) -> dict[str, Server]:
    written = read_json(path, _without_comments(read_text(path)))
    for key in ("mcp", "mcpServers", "servers"):
        written = written.get(key, written) if isinstance(written, dict) else None
    if not written or not isinstance(written, dict) or not all(isinstance(entry, dict) for entry in written.values()):
        raise InputError(f'{path}: expected {{"mcpServers": {{NAME: {{"command": ..., "args": [...]}}}}}}')
    try:
        servers = {
            name: Server.read(_usual(entry, name, path.parent), name)
            for name, entry in sorted(written.items())
            if not entry.get("disabled")
        }
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not servers:
        raise InputError(f"{path}: every server is disabled")
    return servers


def _without_comments(text: str) -> str:
    """Editors allow comments and trailing commas in this file. Lines keep their numbers."""
    text = re.sub(STRING + r"|//[^\n]*|/\*.*?(?:\*/|\Z)", lambda m: m[1] or "\n" * m[0].count("\n"), text, flags=re.S)
    return re.sub(STRING + r"|,(?=\s*[\]}])", lambda found: found[1] or "", text)


def _usual(entry: dict[str, Any], name: str, home: Path) -> dict[str, Any]:
    entry = {SPELLINGS.get(k, k): value for k, value in entry.items() if k not in OF_OTHER_HOSTS and value is not None}
    if entry.pop("cwd", ".") not in (".", "${workspaceFolder}"):
        raise InputError(f"{name}.cwd cannot be set, as each episode has a working folder of its own; see env.files")
    if str(entry.get("type")).lower().replace("-", "").replace("_", "") == "streamablehttp":
        entry["type"] = "http"
    for key in ("env", "headers"):
        if isinstance(entry.get(key), dict):
            entry[key] = {variable: _as_text(value) for variable, value in entry[key].items()}
    if isinstance(entry.get("args"), list):
        entry["args"] = list(map(_as_text, entry["args"]))
    for key, (kind, wanted) in SHAPES.items():  # Validation would quote a value of the wrong type, and so a secret.
        if key in entry and not isinstance(entry[key], kind):
            raise InputError(f"{name}.{key} should be {wanted}")
    for key in ("args", "env", "headers"):
        held = entry.get(key, [])
        if not all(isinstance(value, str) for value in (held.values() if isinstance(held, dict) else held)):
            raise InputError(f"{name}.{key} should hold only text and numbers")
    if isinstance(command := entry.get("command"), str):
        command = command.replace("${workspaceFolder}", ".")
        is_relative = "/" in command and not command.startswith("$")
        entry["command"] = str((home / Path(command).expanduser()).absolute()) if is_relative else command
    return entry


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value
