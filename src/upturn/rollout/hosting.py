"""An episode that a program plays: it is started with a key of its own, and its calls become turns.

Every turn keeps the prompt that it was sampled from, and the trainer packs turns as a tree. So calls that extend each
other share a prefix, and a rewritten history, a retry or a sub-agent is a branch, with nothing to merge or to mask.
"""

import asyncio
import re
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from upturn.engines.sampler import Request, Sample
from upturn.envs.program.instance import ProgramInstance
from upturn.envs.program.launching import Address, Crash, Ending
from upturn.gateway.calls import Call, Refusal, Reply, too_long
from upturn.gateway.contexts import Contexts
from upturn.gateway.episodes import Asked, EpisodeLine, connected
from upturn.gateway.reading import Reading
from upturn.hashing import digest, seed_of
from upturn.notices import warn_once
from upturn.records import Message, Stop
from upturn.rollout.chat import Chat
from upturn.rollout.play import Ended, Play
from upturn.rollout.speakers import Relay
from upturn.rollout.stand import EnvironmentFailure
from upturn.tools import Observation, speech

if TYPE_CHECKING:
    from upturn.rollout.agents.program import Program

TICK_SECONDS = 0.25
# The local sampler holds the event loop. So many turns of it bring the news of a client that has left meanwhile.
HANG_UP_TURNS = 16
REFUSED = re.compile(r"BadRequest|ContextOverflow|\b400\b|context_length_exceeded|turn_limit_reached")
GREEDY = (
    "the program asks for temperature 0, so a task's episodes would all be equal and teach nothing; "
    "set rl.agent.ignore to [temperature], and rl.temperature counts"
)


class Hosting:
    """An episode's calls are sampled one after another, beside those of the other episodes."""

    def __init__(self, play: Play, agent: "Program") -> None:
        instance = play.stand.instance
        assert isinstance(instance, ProgramInstance)
        self.play, self.agent, self.instance = play, agent, instance
        self.contexts = Contexts(play.arena.renderer, play.limits.max_tokens)
        self.line = EpisodeLine(self._count, frozenset(agent.ignore), instance.waits_for_reward)
        self._asked: Counter[str] = Counter()  # By the mark of the context.
        self._heard: list[int] = []  # The places of the turns that the program got.
        self._limit: Stop | None = None  # That for which the last call was refused,
        self._limit_met: Stop | None = None  # and any call.

    async def run(self) -> Stop:
        options, ending = self.instance.options, None
        async with connected(self.line):
            program = asyncio.ensure_future(self.instance.launch(Address(self.line.address, self.line.key)))
            try:
                ending = await self._serve(program, options.seconds)
            except Crash as crash:
                if not self._is_the_models_fault(crash):
                    raise EnvironmentFailure(self._without_key(f"{crash}{self._refused()}")) from None
            finally:
                self.line.hang_up()
                program.cancel()
                await asyncio.gather(program, return_exceptions=True)
            if not (self.play.turns or self._limit):
                raise EnvironmentFailure(f"the program got no reply{self._refused() or '; does it use the base URL?'}")
            if self.line.refusal:
                warn_once(f"the gateway refused a call of the program: {self.line.refusal}")
            if ending and self.instance.waits_for_reward:
                await _first_of([self.line.reward], options.reward_seconds)
        self.instance.end(ending, self.line.reward.result() if self.line.reward.done() else None)
        told = await self.play.stand.guarded(lambda: self.instance.turn_signals(len(self._heard)))
        for place, signals in zip(self._heard, told, strict=True):
            self._amend(place, signals)
        return self._limit or Stop.DONE

    async def _serve(self, program: asyncio.Future[Ending], seconds: float) -> Ending:
        left = seconds
        while True:
            asked = asyncio.ensure_future(self.line.calls.get())
            try:
                left = await _first_of([program, asked], left)
            finally:
                asked.cancel()
            if program.done():
                return program.result()
            if not asked.done() or left <= 0:
                raise Crash(f"the program did not end in env.seconds ({seconds:g})")
            await self._answer(asked.result())

    def _is_the_models_fault(self, crash: Crash) -> bool:
        if self._limit_met and REFUSED.search(str(crash)):  # It may have made another call on its way out.
            self._limit = self._limit_met
        return bool(self._limit) or any(word in str(crash) for word in self.instance.options.failures)

    async def _answer(self, asked: Asked) -> None:
        call, future = asked
        if future.done():
            return
        first = len(self.play.turns)
        try:
            reply = await self._reply(call)
        except Refusal as refusal:
            self._limit_met = self._limit or self._limit_met
            if not self._limit:
                self.line.note(refusal)
            if not future.done():
                future.set_exception(refusal)
            return
        for _ in range(HANG_UP_TURNS):
            await asyncio.sleep(0)
        if not future.done():
            self._heard.append(len(self.play.turns) - 1)
            future.set_result(reply)
            return
        for place in range(first, len(self.play.turns)):  # Nothing came of it, so there is nothing to learn from it.
            self._amend(place, {"unheard": 1.0}, given=True)

    async def _reply(self, call: Call) -> Reply:
        play, self._limit = self.play, None
        if call.role is not None and call.role not in self.agent.roles:
            raise Refusal(400, f"there is no role {call.role:.80}; add it to rl.agent.calls_of")
        if self._asked.total() >= play.limits.max_turns:
            self._limit = Stop.TURN_LIMIT
            raise Refusal(400, f"an episode may make {play.limits.max_turns} calls", code="turn_limit_reached")
        try:
            chat = self._chat(call)
            return await self._turn(call, chat)
        except Ended as ended:
            self._limit = ended.stop
            raise too_long(len(chat.prompt), play.limits.max_tokens) from None
        except Refusal as refusal:
            self._limit = Stop.TOKEN_LIMIT if refusal.code == "context_length_exceeded" else None
            raise

    async def _turn(self, call: Call, chat: Chat) -> Reply:
        play, first, mark, seen = self.play, len(self.play.turns), call.marks[-1], chat.last_shown
        # The seed comes from the content, so that the order in which parallel calls arrive does not change them.
        seed = seed_of(play.seed, mark, self._asked[mark], call.seed)
        reading = Reading(call, chat.renderer, chat.prompt, Reply(digest(seed), self.line.model, len(chat.prompt)))
        await play.say(chat, None, speaker := _AsAsked(play.speaker, reading, seed))
        own, ids = play.turns[first:], chat.exchanges[-1].ids
        is_greedy = call.temperature is not None and not speaker.temperature
        if is_greedy and play.arena.purpose == "training" and not own[-1].given:
            raise EnvironmentFailure(GREEDY)
        reply = reading.whole(ids, own[0].logprobs if len(own) == 1 else None)
        if not first:
            play.opened_with(chat.opening, chat.tools)
        self._link(call, first, seen)
        self._amend(len(play.turns) - 1, {"malformed": float(reply.is_malformed)})
        for place, used in enumerate(speaker.seeds, first):
            self._amend(place, {}, seed=used)
        self._asked[mark] += 1
        self.contexts.remember(call, reply, own[-1].id, ids)
        said = reply.calls[0] if reply.calls else speech(reply.text)
        play.log = play.stand.log = (*play.log, (said, Observation("")))  # A teacher's script goes on when it does.
        return reply

    def _chat(self, call: Call) -> Chat:
        chat = self.contexts.chat(call, call.role or self.agent.role_of(call), self.play.briefed(call.opening))
        for place, exchange in enumerate(chat.exchanges if self.play.arena.blank else ()):
            blanked = tuple((own, self.play.arena.shown(seen, by_tool=bool(own))) for own, seen in exchange.results)
            chat.exchanges[place] = replace(exchange, results=blanked)
        return chat

    def _count(self, call: Call) -> int:
        return len(self._chat(call).prompt)

    def _link(self, call: Call, first: int, seen: list[Message]) -> None:
        """Give the call's turn its parent, and what the call adds to the turn that led to it."""
        turns, parent = self.play.turns, self.contexts.parent(call)
        before = turns[first - 1].id if first else None
        self._amend(first, {"branch": float(parent != before)}, parent=parent)
        cause = next((place for place, turn in enumerate(turns) if turn.id == (parent or before)), None)
        if cause is not None and not turns[cause].observation and not self._asked[call.marks[-1]]:
            self._amend(cause, {}, observation=tuple(seen))

    def _amend(self, place: int, signals: dict[str, float], **changes: object) -> None:
        turn = self.play.turns[place]
        self.play.turns[place] = replace(turn, signals={**turn.signals, **signals}, **changes)  # type: ignore[arg-type]

    def _refused(self) -> str:
        if not (refusal := self.line.refusal):
            return ""
        hint = "; rl.agent.ignore drops a setting" if "unsupported" in (refusal.code or "") else ""
        return f" (the gateway refused a call: {refusal}{hint})"

    def _without_key(self, text: str) -> str:
        """Stored errors must not change from run to run."""
        return text.replace(self.line.address, "GATEWAY").replace(self.line.key, "KEY")


async def _first_of(awaited: list[asyncio.Future[Any]], seconds: float) -> float:
    """Returns the seconds that are left. Those in which the sampler holds the event loop do not count."""
    while seconds > 0 and not any(own.done() for own in awaited):
        started = time.monotonic()
        await asyncio.wait(awaited, timeout=min(seconds, TICK_SECONDS), return_when=asyncio.FIRST_COMPLETED)
        seconds -= min(time.monotonic() - started, TICK_SECONDS)
    return seconds


@dataclass(frozen=True)
class _AsAsked(Relay):
    """Samples with the call's own settings."""

    reading: Reading
    seed: int
    seeds: list[int] = field(default_factory=list)  # Those that it has used.

    @property
    def temperature(self) -> float:
        return self.reading.temperature(self.inner.temperature)

    async def __call__(self, play: Play, request: Request) -> Sample:
        call = self.reading.call
        self.seeds.append(seed := seed_of(self.seed, len(self.seeds)))
        room = min(request.max_tokens, call.max_tokens or request.max_tokens)
        own = replace(request, seed=seed, max_tokens=room, watch=self.reading.stops if call.stop else None)
        return self.reading.cut(await self.inner(play, own))
