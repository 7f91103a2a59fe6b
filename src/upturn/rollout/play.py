"""One episode in progress: what an agent can do, and the record that this leaves."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Protocol, TypeVar

from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Request, Sample
from upturn.envs import Environment, Instance, World
from upturn.hashing import digest, seed_of
from upturn.records import Episode, Ids, Message, Stop, Task, Turn, Verdict
from upturn.settings import EpisodeSettings
from upturn.tools import BadCall, NotHeard, Observation, Tool, ToolCall, refusal, speech
from upturn.wrappers import with_instruction

T = TypeVar("T")
Results = list[tuple[ToolCall | None, Observation]]  # None stands for a reply without a call.


class Speaker(Protocol):
    """Whoever writes the replies: a model or a script."""

    @property
    def temperature(self) -> float: ...

    async def __call__(self, play: "Play", request: Request) -> Sample: ...


class EnvironmentFailure(Exception):
    """The environment broke. That says nothing about the policy."""


class OutOfTokens(Exception):
    """The context is full, or a reply was cut."""


@dataclass(frozen=True)
class Arena:
    """What the episodes that are played side by side have in common."""

    environment: Environment
    assets: Path
    renderer: Renderer
    limits: EpisodeSettings
    blank: bool = False  # Hide what the tools say, to measure how much the policy relies on it.

    @cached_property
    def world(self) -> World:
        return self.environment.world(self.assets)

    @cached_property
    def queue(self) -> AbstractAsyncContextManager[None]:
        limit = self.environment.calls_at_once
        return asyncio.Semaphore(limit) if limit else nullcontext()


class Play:
    def __init__(
        self, arena: Arena, task: Task, name: str, seed: int, speaker: Speaker, hint: str = "", turns: int | None = None
    ) -> None:
        """The `hint` is added to the system prompt, and `turns` is a limit below that of the arena."""
        self.hint, self._turns = hint, turns
        self.arena, self.task, self.name, self.seed, self.speaker = arena, task, name, seed, speaker
        self.renderer, self.limits = arena.renderer, arena.limits
        self.brief: list[Message] = []  # The opening as the environment gave it, before the tools were described.
        self.opening: list[Message] = []
        self.tools: list[Tool] = []
        self._tokens_left: float = inf
        self.turns: list[Turn] = []
        self._first_prompt: Ids = ()
        self.results: list[Results] = []  # Of each turn that was acted on.
        self._instance: Instance

    async def run(self, agent: Callable[["Play"], Awaitable[Stop]]) -> Episode:
        async def started() -> Instance:
            return self.arena.world.start(self.task)

        async def opened() -> None:
            self.brief, self.tools, budget = await self._instance.opening(), self._instance.tools, self._instance.budget
            self.brief = with_instruction(self.brief, self.hint) if self.hint else self.brief
            turns = min(self.limits.max_turns, budget.turns or inf, self._turns or inf)
            self.limits = self.limits.model_copy(update={"max_turns": turns})
            self._tokens_left = budget.tokens or inf

        def record(stop: Stop, verdict: Verdict | None, error: str | None = None) -> Episode:
            schemas = tuple(tool.schema for tool in self.tools)
            return Episode(self.name, (*self.opening,), (*self.turns,), stop, verdict, error, schemas)

        try:
            self._instance = await self._guarded(started)
            try:
                await self._guarded(opened)
                self.renderer = self.renderer.using(self.tools)
                self.opening, self._first_prompt = self.renderer.opening(self.brief)
                try:
                    stop = await agent(self)
                except OutOfTokens:
                    stop = Stop.TOKEN_LIMIT
                verdict = await self._guarded(self._instance.verdict)
            finally:
                await self._guarded(self._instance.close)
        except EnvironmentFailure as error:
            return record(Stop.INFRASTRUCTURE_ERROR, None, str(error))
        return record(stop, verdict)

    def continued_prompt(self) -> Ids:
        """Everything so far, with the replies as they were sampled."""
        if not self.turns:
            return self._first_prompt
        last = self.turns[-1]
        return last.prompt_ids + last.sampled_ids + self.renderer.bridge(last.observation)

    async def reply(self, prompt: Ids) -> list[ToolCall]:
        """Sample and record one turn, and return the calls in it."""
        room = int(min(self.limits.max_reply_tokens, self.limits.max_tokens - len(prompt), self._tokens_left))
        if room < 1:
            raise OutOfTokens
        seed = seed_of(self.seed, len(self.turns))
        sample = await self.speaker(self, Request(prompt, seed, room, self.speaker.temperature, self.renderer.stop_ids))
        self._tokens_left -= len(sample.ids)
        message, calls = self.renderer.read(sample.ids, prompt)
        cut = sample.ids[-1] not in self.renderer.stop_ids
        before = self.turns[-1] if self.turns else None
        self.turns.append(
            Turn(
                id=f"{self.name}/{len(self.turns)}",
                parent=before.id if before else None,
                role="agent",
                policy_version=sample.policy_version,
                prompt_ids=prompt,
                sampled_ids=sample.ids,
                logprobs=sample.logprobs,
                temperature=self.speaker.temperature,
                seed=seed,
                message=message,
                signals={"malformed": float(cut)},
                state_key=digest(before.observation if before else self.opening),
                model=sample.model,
            )
        )
        if cut:
            raise OutOfTokens
        return calls

    def mark(self, spans: Mapping[str, tuple[int, int]], signals: Mapping[str, float]) -> None:
        """Add to the record of the last turn."""
        last = self.turns[-1]
        self.turns[-1] = replace(last, spans={**last.spans, **spans}, signals={**last.signals, **signals})

    async def act(self, calls: Sequence[ToolCall]) -> bool:
        """Run the last turn's calls in order and record what came back. Returns whether the episode is over."""
        results: Results = []
        for call in calls:
            results.append((call, await self._call(call)))
            if results[-1][1].done:
                break
        if not results:
            said = self.turns[-1].message.get("content") or ""
            is_speech = said.strip() and not self.renderer.actions.is_broken_call(said)
            results = [(None, await self._call(speech(said.strip())) if is_speech else self._reminder())]
        signals = dict(self.turns[-1].signals)
        for _, observation in results:
            signals |= {name: signals.get(name, 0.0) + value for name, value in observation.signals.items()}
        shown = self.renderer.actions.observe([(call, "" if self.arena.blank else seen.text) for call, seen in results])
        self.turns[-1] = replace(self.turns[-1], observation=tuple(shown), signals=signals)
        self.results.append(results)
        return results[-1][1].done

    async def _call(self, call: ToolCall) -> Observation:
        async def attempt() -> Observation:
            try:
                return await self._instance.call(call)
            except NotHeard:
                return self._reminder()
            except BadCall as fault:
                return refusal(str(fault))

        return await self._guarded(attempt)

    def _reminder(self) -> Observation:
        return refusal(self.renderer.actions.reminder)

    async def _guarded(self, work: Callable[[], Awaitable[T]]) -> T:
        async with self.arena.queue:
            deadline = asyncio.timeout(self.limits.tool_seconds)
            try:
                async with deadline:
                    return await work()
            except (Exception, SystemExit) as error:
                late = f"the environment gave no answer in {self.limits.tool_seconds:g} s"
                raise EnvironmentFailure(late if deadline.expired() else f"{type(error).__name__}: {error}") from error
