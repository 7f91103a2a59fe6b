"""The browser's only way out: an HTTP proxy on loopback that connects to the listed origins and to nothing else.

It lies below the page, so it meets every hop of a redirect, workers, WebSockets and Chromium's own requests. A name
that is not listed is never looked up.
"""

import asyncio
from asyncio import StreamReader, StreamWriter
from contextlib import closing, suppress
from urllib.parse import urlsplit

from playwright.async_api import ProxySettings

from upturn.envs.browser.origins import PORTS, Origins
from upturn.processes import HOST

END = b"\r\n\r\n"
MAX_HEAD_BYTES = 2**18
REFUSAL = b"HTTP/1.1 403 Forbidden\r\nContent-Type: text/plain\r\nContent-Length: 7\r\nConnection: close\r\n\r\nBlocked"
PER_HOP = (b"connection:", b"keep-alive:", b"proxy-")


class Proxy:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.unreachable: set[str] = set()  # The listed hosts that took no connection.
        self._server: asyncio.Server | None = None
        self._relays: set[asyncio.Task[None]] = set()

    async def open(self) -> ProxySettings:
        self._server = await asyncio.start_server(self._accept, HOST, 0, limit=MAX_HEAD_BYTES)
        port = self._server.sockets[0].getsockname()[1]
        return {"server": f"http://{HOST}:{port}", "bypass": "<-loopback>"}  # Or Chromium goes to local hosts directly.

    def close(self) -> None:
        if self._server:
            self._server.close()
        for relay in self._relays:
            relay.cancel()

    def _accept(self, reader: StreamReader, writer: StreamWriter) -> None:
        self._relays.add(relay := asyncio.create_task(self._relay(reader, writer)))
        relay.add_done_callback(self._relays.discard)
        relay.add_done_callback(lambda _: writer.close())

    async def _relay(self, reader: StreamReader, writer: StreamWriter) -> None:
        with suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            line, _, headers = (await reader.readuntil(END)).partition(b"\r\n")
            method, target, version = line.decode("latin-1").split(" ")
            is_tunnel = method == "CONNECT"  # For TLS, and for WebSockets with or without it.
            urls = [f"{scheme}://{target}" for scheme in PORTS] if is_tunnel else [target]
            if not (address := next(filter(None, map(self.origins.address, urls)), None)):
                writer.write(REFUSAL)
                return
            try:
                answers, upstream = await asyncio.open_connection(*address, limit=MAX_HEAD_BYTES)
            except OSError:
                self.unreachable.add(f"{address[0]}:{address[1]}")
                return
            with closing(upstream):
                if is_tunnel:
                    writer.write(b"HTTP/1.1 200 OK" + END)
                else:
                    path = target.split("://", 1)[1].removeprefix(urlsplit(target).netloc) or "/"
                    upstream.write(_for_one_use(f"{method} {path} {version}\r\n".encode("latin-1") + headers))
                sending = asyncio.create_task(_copy(reader, upstream))
                sending.add_done_callback(lambda _: upstream.close())
                try:
                    if not is_tunnel:
                        while (head := await answers.readuntil(END))[9:10] == b"1":  # Such as early hints.
                            writer.write(head)
                        writer.write(_for_one_use(head))
                    await _copy(answers, writer)
                finally:
                    sending.cancel()


def _for_one_use(head: bytes) -> bytes:
    """A browser would send its next request down the same connection, whatever host that is for."""
    lines = [line for line in head.split(b"\r\n") if line and not line.lower().startswith(PER_HOP)]
    return b"\r\n".join([*lines, b"Connection: close"]) + END


async def _copy(reader: StreamReader, writer: StreamWriter) -> None:
    with suppress(OSError):
        while data := await reader.read(2**16):
            writer.write(data)
            await writer.drain()
