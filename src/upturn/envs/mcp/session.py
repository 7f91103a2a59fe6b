"""One episode's servers, and the private folder that they work in."""

import asyncio
import inspect
import json
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from upturn.envs.mcp.catalog import Listed, without_titles
from upturn.envs.mcp.config import OWN_VARIABLES, Server
from upturn.envs.mcp.launcher import Launcher, ServerFailure
from upturn.envs.mcp.variables import hide, secrets_in
from upturn.envs.mcp.workspace import ARCHIVE, unpack
from upturn.threads import run_detached

if TYPE_CHECKING:  # The SDK takes a second to import.
    from upturn.envs.mcp.connection import Connection

MAX_ERROR_CHARS = 500


class Session:
    """Whatever leaves it has been cleaned of secrets, and of the folder's name, which differs in every episode."""

    def __init__(self, servers: Mapping[str, Server], assets: Path, launcher: Launcher) -> None:
        self._temporary = tempfile.TemporaryDirectory(prefix="upturn-mcp-", ignore_cleanup_errors=True)
        self.folder = Path(self._temporary.name).resolve()
        texts = (text for server in servers.values() for text in server.texts)
        self._hidden = secrets_in(texts, OWN_VARIABLES) | {str(self.folder): "."}
        self._servers, self._assets, self._launcher = servers, assets, launcher
        self._connections: dict[str, Connection] = {}

    async def __aenter__(self) -> Self:
        try:
            await self.open()
        except BaseException:
            await self.close()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def open(self) -> None:
        from upturn.envs.mcp.connection import Connection

        if (self._assets / ARCHIVE).exists():
            await run_detached(lambda: unpack(self._assets, self.folder))
        for name, server in self._servers.items():
            self._connections[name] = Connection(name, server, self.folder, self._launcher)
        for connection in self._connections.values():
            with self._discreetly():
                await connection.ready()

    async def listing(self) -> list[Listed]:
        found = []
        for name, connection in self._connections.items():
            with self._discreetly():
                tools = await connection.tools()
            for tool in tools:
                description = hide(inspect.cleandoc(tool.description or ""), self._hidden)
                parameters = json.loads(hide(json.dumps(without_titles(tool.input_schema)), self._hidden))
                read_only = bool(tool.annotations and tool.annotations.read_only_hint)
                found.append(Listed(name, tool.name, description, parameters, read_only))
        return found

    async def call(self, tool: Listed, arguments: dict[str, Any]) -> tuple[str, bool]:
        """What it said, and whether that is an error."""
        with self._discreetly():
            text, failed = await self._connections[tool.server].call(tool.own_name, arguments)
        return hide(text, self._hidden), failed

    async def close(self) -> None:
        try:
            await asyncio.gather(*(connection.close() for connection in self._connections.values()))
        finally:
            self._temporary.cleanup()

    @contextmanager
    def _discreetly(self) -> Iterator[None]:
        try:
            yield
        except ServerFailure as failure:
            raise ServerFailure(hide(str(failure), self._hidden)[:MAX_ERROR_CHARS]) from None
