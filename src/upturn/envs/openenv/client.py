"""OpenEnv's protocol. Its SDK is not used, as its recent releases cannot be installed beside the MCP SDK's."""

import asyncio
import json
import os
import ssl
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import httpx
from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, WebSocketException

from upturn.errors import InputError

MAX_MESSAGE_BYTES = 2**24
ASKING_SECONDS, CLOSING_SECONDS = 60.0, 5.0


class ServerFailure(Exception):
    """The server broke or could not be reached. That says nothing about the policy."""


class Dropped(ServerFailure):
    """The session is gone."""


class Full(ServerFailure):
    def __init__(self, limit: int) -> None:
        super().__init__(f"all of the server's {limit} sessions are taken")
        self.limit = limit


@dataclass(frozen=True)
class Address:
    url: str
    key_env: str | None

    @property
    def headers(self) -> dict[str, str]:
        key = os.environ.get(self.key_env or "", "").strip()
        if self.key_env and not (key and key.isascii() and key.isprintable()):
            raise InputError(f"env.key_env is {self.key_env}, but that environment variable does not hold a key")
        return {"Authorization": f"Bearer {key}"} if key else {}

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).hostname in ("localhost", "127.0.0.1", "::1")

    def ask(self, path: str, body: Any = None) -> Any:
        """Over HTTP. None if the server has no such thing."""
        try:
            reply = httpx.request(
                "GET" if body is None else "POST",
                f"{self.url}/{path}",
                json=body,
                headers=self.headers,
                timeout=ASKING_SECONDS,
                verify=_certificates(),
                trust_env=not self.is_local,
            )
            if reply.status_code in (404, 501):
                return None
            if not reply.is_success:
                raise InputError(f"env.url: {self.url}/{path} answers with HTTP status {reply.status_code}")
            return reply.json()
        except httpx.HTTPError as error:
            raise InputError(f"env.url: no server answers at {self.url}: {error}") from None
        except ValueError:
            raise InputError(f"env.url: {self.url}/{path} is not JSON, so this is not an OpenEnv server") from None


class Session:
    """One WebSocket, for which the server makes one object of its environment."""

    def __init__(self, address: Address) -> None:
        self.address, self.busy = address, True
        self._socket: ClientConnection | None = None

    async def open(self) -> None:
        try:
            self._socket = await connect(
                f"ws{self.address.url.removeprefix('http')}/ws",
                additional_headers=self.address.headers,
                proxy=None if self.address.is_local else True,
                ssl=_certificates() if self.address.url.startswith("https") else None,
                compression=None,
                max_size=MAX_MESSAGE_BYTES,
                open_timeout=None,  # Sampling holds up the event loop, so the episode's deadline is the only one.
                ping_interval=None,
            )
        except (OSError, WebSocketException) as error:
            raise ServerFailure(f"no session can be had at {self.address.url}: {error}") from None

    async def send(self, kind: str, data: Any) -> dict[str, Any]:
        """The data of the reply. That of an error has a `code` and a `message`."""
        if self._socket is None:
            raise Dropped("the session is closed")
        try:
            with suppress(ConnectionClosed):  # A server that is full has said so before it hung up.
                await self._socket.send(json.dumps({"type": kind, "data": data}))
            reply = json.loads(await self._socket.recv())
            found = dict(reply["data"])
        except ConnectionClosed as closed:
            raise Dropped(f"the server ended the session: {closed}") from None
        except (ValueError, LookupError, TypeError, RecursionError):
            raise ServerFailure("the server's reply is not one of OpenEnv's") from None
        if found.get("code") == "CAPACITY_REACHED":
            raise Full(int(found.get("max_sessions") or 1))
        return found

    async def close(self) -> None:
        socket, self._socket = self._socket, None
        if socket is not None:
            try:
                with suppress(ConnectionClosed, TimeoutError):
                    async with asyncio.timeout(CLOSING_SECONDS):
                        await socket.send(json.dumps({"type": "close"}))
                        await socket.wait_closed()  # Only then is its place free.
            finally:
                socket.transport.abort()


@cache
def _certificates() -> ssl.SSLContext:
    return httpx.create_ssl_context()
