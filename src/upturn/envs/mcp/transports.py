"""The ways to a server, as transports for the official client.

The SDK's own stdio transport buffers a line of any length, and leaves behind a server that hangs while its owner dies.
"""

import asyncio
import inspect
import logging
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server as LowLevelServer
from mcp.server.mcpserver import MCPServer
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from upturn.envs.mcp.launcher import MAX_MESSAGE_BYTES, Process, ServerFailure
from upturn.parts import import_member
from upturn.processes import free_port

FLOOD = f"it sent more than {MAX_MESSAGE_BYTES >> 20} MiB with no answer"
MAX_UNASKED_LINES = 10_000  # Between two messages of ours.
BLAMES_THE_CALL = (400, 404, 405, 413, 422)  # HTTP statuses. Any other error is the server's.
_ports_in_use: set[int] = set()


def made_by(factory: str, folder: Path) -> Any:
    """A new server object. Making one sets up logging for the whole process, unless that seems to be done."""
    make, placeholder = import_member(factory, "factory"), logging.NullHandler()
    if not callable(make):
        raise ServerFailure(f"{factory} should be a function that makes a new server for each episode")
    logging.root.addHandler(placeholder)
    try:
        server = make(folder=folder) if "folder" in inspect.signature(make).parameters else make()
    finally:
        logging.root.removeHandler(placeholder)
    if not isinstance(server, MCPServer | LowLevelServer):
        raise ServerFailure(f"{factory} should return an MCPServer, but returned {server!r:.60}")
    return server


@asynccontextmanager
async def over_stdio(process: Process) -> AsyncIterator[Any]:
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
    lines = size = 0

    async def read() -> None:
        nonlocal lines, size
        while True:
            try:
                line = await process.stdout.readline()
            except ValueError:
                raise ServerFailure(FLOOD) from None
            lines, size = lines + 1, size + len(line)
            if not line:
                raise ServerFailure("it closed its output")
            if lines > MAX_UNASKED_LINES or size > MAX_MESSAGE_BYTES:
                raise ServerFailure(FLOOD if size > MAX_MESSAGE_BYTES else f"it sent {lines - 1} lines with no answer")
            with suppress(ValueError):  # Many servers print to their output, and hosts pass over that.
                message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"), by_name=False)
                await deliver.send(SessionMessage(message))

    async def write() -> None:
        nonlocal lines, size
        async for sent in to_send:
            lines = size = 0
            process.stdin.write(sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    async with deliver, incoming, outgoing, to_send, anyio.create_task_group() as group:
        group.start_soon(read)
        group.start_soon(write)
        yield incoming, outgoing
        group.cancel_scope.cancel()


@asynccontextmanager
async def over_http(url: str, headers: Mapping[str, str], *, sse: bool) -> AsyncIterator[Any]:
    def client(**_: object) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={"Accept-Encoding": "identity", **headers},  # Or the limit would count compressed bytes.
            timeout=httpx2.Timeout(None),  # The episode's deadline is the only one.
            verify=_certificates(),
            trust_env=urlsplit(url).hostname not in ("localhost", "127.0.0.1", "::1"),
            event_hooks={"response": [_watch]},
        )

    async with AsyncExitStack() as stack:
        if sse:
            transport = sse_client(url, httpx_client_factory=client, max_sse_event_size=None)  # type: ignore[arg-type]
        else:
            http = await stack.enter_async_context(client())
            transport = streamable_http_client(url, http_client=http, max_sse_event_size=None)
        yield await stack.enter_async_context(transport)


@cache
def _certificates() -> ssl.SSLContext:
    return httpx2.create_ssl_context()


async def _watch(response: httpx2.Response) -> None:
    """The SDK would pass a 401, 429 or 503 on as if the tool had refused the call."""
    if response.request.method == "POST" and response.is_error and response.status_code not in BLAMES_THE_CALL:
        is_protocols = response.status_code == 500 and "json" in response.headers.get("content-type", "")
        if not is_protocols:
            raise ServerFailure(f"it answered with HTTP status {response.status_code}")
    response.stream = _Bounded(response.stream)


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self.stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self.stream:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise ServerFailure(FLOOD)
            yield chunk

    async def aclose(self) -> None:
        await self.stream.aclose()


@contextmanager
def reserved_port() -> Iterator[int]:
    """The system would give the same one twice while its first server is still starting."""
    while (port := free_port()) in _ports_in_use:
        pass
    _ports_in_use.add(port)
    try:
        yield port
    finally:
        _ports_in_use.discard(port)


async def until_listening(url: str, process: Process) -> None:
    address = urlsplit(url)
    while not process.ended.done():
        with suppress(OSError):
            (await asyncio.open_connection(address.hostname, address.port))[1].close()
            return
        await asyncio.wait([process.ended], timeout=0.05)
    raise ServerFailure("it ended before it listened")
