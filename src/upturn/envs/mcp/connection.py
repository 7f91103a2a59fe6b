"""One episode's connection to one server."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, TypeVar

from mcp import Client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp_types import CallToolResult, Tool

from upturn.envs.mcp import transports
from upturn.envs.mcp.config import Server
from upturn.envs.mcp.launcher import Launcher, Process, ServerFailure
from upturn.envs.mcp.variables import expand

T = TypeVar("T")
MAX_PAGES = 100
CLOSING_SECONDS = 5.0


class Connection:
    """The client lives in a task of its own, since it cancels whichever task entered it when its server fails."""

    def __init__(self, name: str, server: Server, folder: Path, launcher: Launcher) -> None:
        self.name = name
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._closing = asyncio.Event()
        self._process: Process | None = None
        self._holder = asyncio.create_task(self._hold(server, folder, launcher))

    async def tools(self) -> list[Tool]:
        async def listed(client: Client) -> list[Tool]:
            tools, cursor = [], None
            for _ in range(MAX_PAGES):
                page = await client.list_tools(cursor=cursor)
                tools += page.tools
                if not (cursor := page.next_cursor):
                    return tools
            raise ServerFailure(f"its list of tools has more than {MAX_PAGES} pages")

        return await self._use(listed)

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        """What it said, and whether that is an error."""

        async def called(client: Client) -> tuple[str, bool]:
            try:
                result = await client.call_tool(tool, arguments)
            except (ConnectionClosedError, SessionNotFoundError):
                raise
            except MCPError as refused:
                return str(refused), True
            return _text_of(result), bool(result.is_error)

        return await self._use(called)

    async def ready(self) -> None:
        await self._use(lambda client: asyncio.sleep(0))

    async def close(self) -> None:
        self._closing.set()
        if self._client.done():
            await asyncio.wait([self._holder], timeout=CLOSING_SECONDS)
        self._holder.cancel()
        await asyncio.wait([self._holder])

    async def _use(self, work: Callable[[Client], Awaitable[T]]) -> T:
        async def attempt() -> T:
            return await work(await asyncio.shield(self._client))

        working = asyncio.create_task(attempt())
        try:
            await asyncio.wait([working, self._holder], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
        if working.done() and not working.cancelled() and not working.exception():
            return working.result()
        await self.close()  # The server's last words say more than the client's error.
        errors = [self._holder.result() if not self._holder.cancelled() else None]
        errors += [working.exception()] if working.done() and not working.cancelled() else []
        cause = next((_cause(error) for error in errors if error), "its connection is closed")
        flooded = "no answer" in cause  # Then we hung up on it, and its crash is not the cause.
        crash = self._process.last_words() if self._process and not flooded else ""
        raise ServerFailure(f"the server {self.name} failed: {crash or cause}")

    async def _hold(self, server: Server, folder: Path, launcher: Launcher) -> BaseException | None:
        try:
            async with AsyncExitStack() as stack:
                reached = await self._reach(server, folder, launcher, stack)
                async with Client(reached, cache=None, validate_tool_results=False) as client:
                    self._client.set_result(client)
                    await self._closing.wait()
        except (Exception, SystemExit) as error:
            return error
        return None

    async def _reach(self, server: Server, folder: Path, launcher: Launcher, stack: AsyncExitStack) -> Any:
        if server.factory:
            return transports.made_by(server.factory, folder)
        own = {"FOLDER": str(folder), "workspaceFolder": str(folder)}
        if server.command and server.url:
            own["PORT"] = str(stack.enter_context(transports.reserved_port()))
        url = expand(server.url or "", own)
        if server.command:
            command = [expand(word, own) for word in (server.command, *server.args)]
            env = {name: expand(value, own) for name, value in server.env.items()}
            self._process = await stack.enter_async_context(launcher.start(command, env, folder, stdio=not url))
            if not url:
                return transports.over_stdio(self._process)
            await transports.until_listening(url, self._process)
        headers = {name: expand(value, own) for name, value in server.headers.items()}
        is_sse = server.type == "sse" or (server.type is None and url.rstrip("/").endswith("/sse"))
        return transports.over_http(url, headers, sse=is_sse)


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) if isinstance(error, ServerFailure) else f"{type(error).__name__}: {error}"


def _text_of(result: CallToolResult) -> str:
    parts = []
    for part in result.content:
        held = getattr(part, "resource", part)
        text = getattr(held, "text", None)
        parts.append(text if text is not None else f"({part.type} {getattr(held, 'uri', '')}".strip() + ")")
    structured = result.structured_content
    if parts or structured is None:
        return "\n".join(parts)
    # The Python SDK wraps what is not an object, such as an empty list.
    wrapped = isinstance(structured, dict) and list(structured) == ["result"]
    return json.dumps(structured["result"] if wrapped else structured, ensure_ascii=False)
