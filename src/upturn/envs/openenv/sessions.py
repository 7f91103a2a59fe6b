"""More episodes than the server has sessions. By default it has one, and a step's episodes are sampled together."""

import asyncio
from math import inf
from typing import Any

from upturn.envs.openenv.client import Address, Dropped, Full, ServerFailure, Session

POLL_SECONDS, BACK_OFF_SECONDS = 0.01, 0.2


class Sessions:
    """When the server is full, an episode that is waiting for the policy gives its session up."""

    def __init__(self, address: Address) -> None:
        self.address = address
        self.limit = inf  # The server says so when it first refuses one.
        self._open: dict[Session, None] = {}

    def __contains__(self, session: object) -> bool:
        return session in self._open

    async def begin(self, kind: str, data: Any) -> tuple[Session, dict[str, Any]]:
        """A new session, which is busy, and the reply to its first message."""
        while True:
            while len(self._open) >= self.limit:
                await self._make_room(POLL_SECONDS)
            self._open[session := Session(self.address)] = None
            try:
                await session.open()
                return session, await session.send(kind, data)
            except BaseException as error:
                await self.end(session)
                if not isinstance(error, Full):
                    raise
                self.limit = error.limit
            if len(self._open) < self.limit:  # Another client has the rest.
                await self._make_room(BACK_OFF_SECONDS)

    async def end(self, session: Session) -> None:
        session.busy = True
        try:
            await session.close()
        finally:
            self._open.pop(session, None)

    async def _make_room(self, patience: float) -> None:
        idle = next((session for session in self._open if not session.busy), None)
        await (self.end(idle) if idle else asyncio.sleep(patience))


class Course:
    """One episode's messages. If it has lost its session, it takes another and sends them all again."""

    def __init__(self, sessions: Sessions) -> None:
        self._sessions = sessions
        self._session: Session | None = None
        self._sent: list[tuple[tuple[str, Any], dict[str, Any]]] = []

    async def send(self, kind: str, data: Any) -> dict[str, Any]:
        reply = None
        if self._session and self._session in self._sessions and not self._session.busy:
            self._session.busy = True
            try:
                reply = await self._session.send(kind, data)
            except Dropped:  # Servers hang up on a client that has not answered a ping, as during a long turn.
                await self.close()
        if reply is None:
            reply = await self._from_the_start(kind, data)
        if reply.get("code") == "SESSION_ERROR":
            await self.close()
        elif self._session:
            self._session.busy = False
            self._sent.append(((kind, data), reply))
        return reply

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await self._sessions.end(session)

    async def _from_the_start(self, kind: str, data: Any) -> dict[str, Any]:
        first, *rest = [*(message for message, _ in self._sent), (kind, data)]
        self._session, reply = await self._sessions.begin(*first)
        for (_, before), following in zip(self._sent, rest, strict=True):
            if _essence(reply) != _essence(before):
                raise ServerFailure(
                    "an episode that had lost its session went another way when it was replayed; "
                    "make the server heed its seed, or raise its max_concurrent_envs to episode.concurrency"
                )
            reply = await self._session.send(*following)
        return reply


def _essence(reply: dict[str, Any]) -> object:
    """Metadata often holds a time or a random id."""
    shown = {key: value for key, value in (reply.get("observation") or {}).items() if key != "metadata"}
    return shown, reply.get("reward"), reply.get("done"), reply.get("code")
