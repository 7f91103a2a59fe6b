"""The gateway of the episodes that are being played. Each has its own key, which ends with it."""

import asyncio
import secrets
from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field

from starlette.requests import Request

from upturn.gateway.apis import Json, Settings
from upturn.gateway.app import KEY_PATH, Gateway
from upturn.gateway.calls import Call, Refusal, Reply
from upturn.gateway.listening import address_of, bound, listening
from upturn.store.log_messages import Said

Asked = tuple[Call, asyncio.Future[Reply]]  # The future is cancelled if the client hangs up.
EXPIRED = "this key has expired: its episode is over"


class RewardRequest(Settings):
    reward: float
    success: bool | None = None
    signals: dict[str, float] = {}
    turn_signals: dict[str, list[float]] = {}


@dataclass
class EpisodeLine:
    count: Callable[[Call], int]
    ignored: frozenset[str] = frozenset()
    takes_reward: bool = False
    model: str = "policy"
    key: str = field(default_factory=lambda: f"upturn-{secrets.token_hex(16)}")
    address: str = ""  # With the key, and without /v1.
    calls: asyncio.Queue[Asked] = field(default_factory=asyncio.Queue)
    reward: asyncio.Future[Json] = field(default_factory=asyncio.Future)
    refusal: Refusal | None = None  # The first.
    responses: OrderedDict[str, list[Said]] = field(default_factory=OrderedDict)
    _waiting: set[asyncio.Future[Reply]] = field(default_factory=set)
    _is_open: bool = True

    async def answer(self, call: Call) -> AsyncGenerator[Reply, None]:
        if not self._is_open:
            raise _expired()
        self._waiting.add(reply := asyncio.Future[Reply]())
        self.calls.put_nowait((call, reply))
        try:
            yield await reply
        finally:
            self._waiting.discard(reply)

    def note(self, refusal: Refusal) -> None:
        self.refusal = self.refusal or refusal

    def hang_up(self) -> None:
        """It takes no more calls, but still a reward."""
        self._is_open = False
        for reply in self._waiting:
            if not reply.done():
                reply.set_exception(_expired())


class _Switchboard:
    """One for each event loop, for as long as it has a line."""

    def __init__(self) -> None:
        self.lines: dict[str, EpisodeLine] = {}
        self.expired: set[str] = set()
        self.gateway = Gateway(self._admit)
        self.gateway.post("/v1/reward", RewardRequest, ("reward",), self._reward)
        self.address, self.stack = address_of(listener := bound()), AsyncExitStack()
        self.started = asyncio.ensure_future(self.stack.enter_async_context(listening(self.gateway.app, listener)))

    def _admit(self, key: str, request: Request) -> EpisodeLine:
        if line := self.lines.get(key):
            return line
        raise _expired() if key in self.expired else Refusal(401, "no episode has this key", code="invalid_api_key")

    async def _reward(self, request: Request, line: EpisodeLine, body: RewardRequest) -> Json:
        if not line.takes_reward:
            raise Refusal(400, "this episode takes no reward here; set env.reward to gateway")
        if line.reward.done():
            raise Refusal(400, "this episode has its reward")
        line.reward.set_result(given := body.model_dump(exclude_none=True))
        return given


_boards: dict[asyncio.AbstractEventLoop, _Switchboard] = {}


@asynccontextmanager
async def connected(line: EpisodeLine) -> AsyncIterator[None]:
    if (board := _boards.get(loop := asyncio.get_running_loop())) is None:
        board = _boards[loop] = _Switchboard()
    board.lines[line.key], line.address = line, f"{board.address}{KEY_PATH}{line.key}"
    try:
        await asyncio.shield(board.started)
        yield
    finally:
        line.hang_up()
        board.expired.add(board.lines.pop(line.key).key)
        if not board.lines:
            del _boards[loop]
            await board.stack.aclose()


def _expired() -> Refusal:
    return Refusal(401, EXPIRED, code="expired_api_key")
