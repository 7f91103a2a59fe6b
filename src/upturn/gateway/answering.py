"""A line's replies as an HTTP response: whole or streamed, and given up when the client hangs up."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable
from contextlib import aclosing
from dataclasses import replace
from typing import Any, TypeVar

from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from upturn.errors import Outage, UpturnError
from upturn.gateway.apis import Body, Json
from upturn.gateway.calls import Call, Line, Refusal, Reply

logger = logging.getLogger(__name__)
T = TypeVar("T")
STREAM_HEADERS = [(b"content-type", b"text/event-stream; charset=utf-8"), (b"cache-control", b"no-cache")]


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, headers, "application/json")


def refusal_for(error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    logger.error("A request failed: %s", error, exc_info=None if isinstance(error, UpturnError) else error)
    return Refusal(503 if isinstance(error, Outage) else 500, "the server failed; its log says why")


async def while_connected(request: Request, work: Awaitable[T]) -> T:
    """The body must have been read, so that all which can still arrive is the end of the connection."""
    job, hang_up = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([job, hang_up], return_when=asyncio.FIRST_COMPLETED)
        if job.done():
            return job.result()
        raise ClientDisconnect
    finally:
        for task in (job, hang_up):
            task.cancel()
        await asyncio.gather(job, hang_up, return_exceptions=True)


class Answer(Response):
    """The status waits for the first words, so a refusal has its own status in a stream too."""

    def __init__(self, request: Request, line: Line, body: Body, call: Call) -> None:
        super().__init__()
        self.request, self.line, self.asked, self.call = request, line, body, call

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await while_connected(self.request, self._stream(send) if self.asked.stream else self._whole(scope, send))

    async def _replies(self) -> AsyncIterator[Reply]:
        async with aclosing(self.line.answer(self.call)) as replies:
            async for reply in replies:
                if reply.finish:
                    self.asked.keep(self.line, reply)
                yield reply

    async def _whole(self, scope: Scope, send: Send) -> None:
        *_, reply = [reply async for reply in self._replies() if reply.finish]
        await json_response(self.asked.response(reply))(scope, self.request.receive, send)

    async def _stream(self, send: Send) -> None:
        async def write(events: list[Json | str], *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": b"".join(map(_event, events)), "more_body": more})

        asked, first, sent = self.asked, None, ""
        try:
            async for reply in self._replies():
                if first is None:
                    await send({"type": "http.response.start", "status": 200, "headers": STREAM_HEADERS})
                    await write([*asked.opening(first := reply)])
                if reply.reasoning != first.reasoning or not reply.text.startswith(sent):
                    # A closing tag came with no opening one, so what was sent as text was reasoning.
                    text = reply.text if reply.text.startswith(sent) else f"{sent}\n{reply.text}"
                    reply = replace(reply, text=text, reasoning=first.reasoning)
                if len(reply.text) > len(sent):
                    await write([*asked.more(reply, reply.text[len(sent) :], first=not sent)])
                    sent = reply.text
            await write([*asked.closing(reply)], more=False)
        except Exception as error:
            if first is None:
                raise
            await write([asked.failure(refusal_for(error))], more=False)


def _event(data: Json | str) -> bytes:
    if isinstance(data, str):
        return f"data: {data}\n\n".encode()
    name = f"event: {data['type']}\n" if "type" in data else ""
    return name.encode() + b"data: " + to_json(data, inf_nan_mode="null") + b"\n\n"
