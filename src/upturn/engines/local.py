"""The sampler that runs in this process. It batches in lockstep, so timing cannot change a result."""

import asyncio
from collections.abc import Awaitable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

import torch
from torch import Tensor

from upturn.engines.decoders import Decoder, FlatDecoder, TreeDecoder
from upturn.engines.policy import Policy
from upturn.engines.sampler import NOT_FINITE, Request, Sample
from upturn.errors import Diverged

T = TypeVar("T")
STRAGGLER_SHARE = 0.25


@dataclass
class Pending:
    request: Request
    future: asyncio.Future[Sample] | Future[Sample]
    rng: Random
    ids: list[int] = field(default_factory=list)
    logprobs: list[float] = field(default_factory=list)

    def is_finished(self) -> bool:
        request, ids = self.request, self.ids
        is_enough = bool(request.watch and request.watch(ids))
        return is_enough or ids[-1] in request.stop_ids or len(ids) == request.max_tokens


class LocalSampler:
    is_in_lockstep = True

    def __init__(self, policy: Policy, patience: float | None = None) -> None:
        """After `patience` seconds with no new request, it samples without the jobs that have not asked."""
        self.policy, self.patience = policy, patience
        self._timer: asyncio.TimerHandle | None = None
        self._decoders: dict[str, Decoder] = {}  # For each set of weights.
        self._worn: str | None = None
        self._wearing = ExitStack()
        self._gathering = 0
        self._waiting: list[Pending] = []
        self._running = 1  # Jobs that may still ask for a sample. The first is the caller itself.

    @contextmanager
    def serving(self) -> Iterator[None]:
        try:
            yield
        finally:
            self.rest()
            self._decoders, self._waiting, self._running, self._gathering = {}, [], 1, 0

    def rest(self) -> None:
        self._wearing.close()
        self._worn = None

    async def sample(self, request: Request) -> Sample:
        self._waiting.append(Pending(request, future := asyncio.Future[Sample](), Random(request.seed)))
        self._sample_if_all_wait()
        return await future

    async def gather(self, jobs: Sequence[Awaitable[T]]) -> list[T]:
        if not jobs:
            return []
        unfinished, self._gathering = len(jobs), self._gathering + 1
        self._running += len(jobs) - 1

        async def counted(job: Awaitable[T]) -> T:
            nonlocal unfinished
            try:
                return await job
            finally:
                unfinished -= 1
                if unfinished:  # The last job hands its place back to the caller.
                    self._running -= 1
                    self._sample_if_all_wait()

        results = await asyncio.gather(*map(counted, jobs))
        self._gathering -= 1
        if not self._gathering:  # Nobody is left to extend what the cache holds.
            self._decoders = {}
        return results

    def _sample_if_all_wait(self) -> None:
        self._waiting = [reply for reply in self._waiting if not reply.future.done()]
        if self._waiting and len(self._waiting) >= self._running:
            self._sample()
        self._be_patient()

    def _be_patient(self) -> None:
        def give_up() -> None:
            self._sample()
            self._be_patient()

        if self._timer:
            self._timer.cancel()
        if self.patience is not None and any(not reply.future.done() for reply in self._waiting):
            self._timer = asyncio.get_running_loop().call_later(self.patience, give_up)

    def _sample(self) -> None:
        self._waiting = [reply for reply in self._waiting if not reply.future.done()]
        self._waiting.sort(key=lambda reply: reply.request)
        names = [reply.request.weights if reply.request.weights in self.policy.named else "" for reply in self._waiting]
        try:
            for name in sorted(set(names)):
                self._generate([reply for reply, own in zip(self._waiting, names, strict=True) if own == name], name)
        except Exception as error:
            self._decoders = {}  # They may hold nodes that were never computed.
            for reply in self._waiting:
                if not reply.future.done():
                    reply.future.set_exception(error)

    def _generate(self, live: list[Pending], weights: str) -> None:
        """Sample until most replies are finished. The stragglers go on beside the next turns of the others."""
        network = self.policy.network
        if self._worn != weights:
            self.rest()
            self._wearing.enter_context(self.policy.wearing(weights))
            self._wearing.enter_context(network.sampling())
            self._worn = weights
        if weights not in self._decoders:
            kind = FlatDecoder if network.flat_reason else TreeDecoder
            self._decoders[weights] = kind(network, self.policy.settings.pass_tokens)
        decoder = self._decoders[weights]
        count = len(live)
        states, state_of = decoder.begin([reply.request.prompt + tuple(reply.ids) for reply in live])
        while True:
            temperatures = [reply.request.temperature for reply in live]
            drawn = _draw(network.logits(states), state_of, temperatures, [reply.rng.random() for reply in live])
            going_on = []
            for place, (reply, (token, logprob)) in enumerate(zip(live, drawn, strict=True)):
                reply.ids.append(token)
                reply.logprobs.append(logprob)
                if reply.is_finished():
                    reply.future.set_result(Sample(tuple(reply.ids), tuple(reply.logprobs), self.policy.version))
                else:
                    going_on.append(place)
            live = [live[place] for place in going_on]
            if not live or self._should_pause(len(live), count):
                return
            states, state_of = decoder.extend(going_on, [reply.ids[-1] for reply in live])

    def _should_pause(self, unfinished: int, count: int) -> bool:
        return unfinished <= count * STRAGGLER_SHARE


def _draw(
    logits: Tensor, state_of: list[int], temperatures: list[float], uniforms: list[float]
) -> list[tuple[int, float]]:
    """A token and its log-probability for each row, by inverting the distribution at the row's own random number."""
    drawn: list[tuple[int, float]] = [(0, 0.0)] * len(state_of)
    for temperature in set(temperatures):
        rows = [row for row, own in enumerate(temperatures) if own == temperature]
        states = torch.tensor([state_of[row] for row in rows], device=logits.device)
        logprobs = (logits if temperature in (0, 1) else logits / temperature).log_softmax(-1)
        if temperature == 0:
            tokens = logprobs.argmax(-1)[states]
        else:
            cumulative = logprobs.exp().cumsum(-1, dtype=torch.float64)
            targets = cumulative.new_tensor([uniforms[row] for row in rows]) * cumulative[states, -1]
            found = (
                torch.searchsorted(cumulative[state_of[r]], t, right=True) for r, t in zip(rows, targets, strict=True)
            )
            tokens = torch.stack(list(found)).clamp(max=logits.shape[-1] - 1)
        chosen = logprobs[states, tokens]
        if not chosen.isfinite().all():
            raise Diverged(NOT_FINITE)
        for row, token, logprob in zip(rows, tokens.tolist(), chosen.tolist(), strict=True):
            drawn[row] = token, logprob
    return drawn
