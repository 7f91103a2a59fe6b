"""Asynchronous rollout: episodes go on in a thread of their own while the trainer updates."""

import asyncio
import atexit
import threading
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeVar

from upturn.engines.sampler import Request, Sample
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.libraries import Library
from upturn.rollout.ahead import Ahead, Ticket
from upturn.rollout.play import Play
from upturn.rollout.runner import Runner
from upturn.rollout.speakers import Relay
from upturn.threads import run_to_end

if TYPE_CHECKING:
    from upturn.training.context import Context

T = TypeVar("T")
CLOSING_SECONDS = 30.0


class Stream:
    def __init__(self, ahead: Ahead, runner: Runner, staleness: int) -> None:
        self.ahead, self.staleness = ahead, staleness
        self._renderer = deepcopy(runner.renderer)  # A tokenizer cannot serve two threads.
        self.lanes = runner.lanes()
        self._jobs: dict[Ticket, Future[None]] = {}
        self._news = threading.Event()
        with ExitStack() as stack:
            stack.enter_context(runner.speaker(1.0)[1].serving())
            self._loop = asyncio.new_event_loop()
            self._thread = threading.Thread(target=self._serve, daemon=True)
            self._thread.start()
            stack.callback(self._stop)
            self._open = stack.pop_all()
        atexit.register(self.close)

    def take(
        self, runner: Runner, context: "Context", size: int, choose: Callable[[int], Sequence[Ticket]]
    ) -> list[Ticket]:
        """Give the sampler the present weights, begin more tasks, and wait until a step's worth has ended."""
        version, rl = context.policy.version, context.settings.rl
        speaker, batching = runner.speaker(rl.temperature)
        with batching.serving():
            self.ahead.issue(version, size, self.staleness, choose)
        for ticket in self._jobs.keys() - self.ahead.tickets:
            self._jobs.pop(ticket).cancel()
        own = replace(runner, renderer=self._renderer, library=runner.library and _as_it_is(runner.library))
        arena = own.arena("training", self.lanes)
        apart = replace(context, policy=_Elsewhere(version), runner=own)  # type: ignore[arg-type]

        async def play(ticket: Ticket) -> None:
            limit = {} if ticket.turns is None else {ticket.task.id: ticket.turns}
            options: dict[str, Any] = {"step": ticket.batch + 1, "size": rl.group_size, "turns": limit}
            noted = _Noted(speaker, ticket.replies, set())
            groups = await own.explore(ticket.task, arena, noted, batching, training=apart, **options)
            ticket.replies = {key: reply for key, reply in ticket.replies.items() if key in noted.asked}
            ticket.groups = groups

        for ticket in self.ahead.begun:
            if ticket.groups is None and ticket not in self._jobs:
                self._jobs[ticket] = asyncio.run_coroutine_threadsafe(play(ticket), self._loop)
                self._jobs[ticket].add_done_callback(lambda _: self._news.set())
        while True:
            self._news.clear()
            for ticket in [ticket for ticket, job in self._jobs.items() if job.done()]:
                self._jobs.pop(ticket).result()
            if (taken := self.ahead.take(version, size, self.staleness)) is not None:
                return taken
            self._news.wait()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        """Other episodes, such as a validation's, share the thread: an environment need not serve two."""
        if threading.current_thread() is self._thread or not self._thread.is_alive():
            return run_to_end(work)
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def close(self) -> None:
        atexit.unregister(self.close)
        self._open.close()

    def _serve(self) -> None:
        while True:
            # A task that exits breaks off the loop. Whoever awaits that task gets the exception too.
            with suppress(SystemExit):
                return self._loop.run_forever()

    def _stop(self) -> None:
        async def cancel_all() -> None:
            if others := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in others:
                    task.cancel()
                await asyncio.wait(others, timeout=CLOSING_SECONDS)

        self.run(cancel_all())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


@dataclass(frozen=True)
class _Noted(Relay):
    replies: dict[str, Sample]
    asked: set[str]  # After a resume, a prompt may differ, and leave a reply unused.

    async def __call__(self, play: Play, request: Request) -> Sample:
        key = digest(play.name, request.prompt, request.seed, request.max_tokens, request.temperature, request.weights)
        self.asked.add(key)
        if key in self.replies:
            return self.replies[key]
        if (sample := await self.inner(play, request)).policy_version is not None:
            self.replies[key] = sample
        return sample


@dataclass(frozen=True)
class _Elsewhere:
    """In the policy's place. The trainer is changing it."""

    version: int

    def __getattr__(self, name: str) -> Any:
        raise InputError(f"rl.explorer uses the policy's {name} while it plays, which needs rl.staleness 0")


def _as_it_is(library: Library) -> Library:
    """An episode keeps the advice that it began with, while the library goes on learning."""
    (copy := library.model_copy()).restore(deepcopy(library.state()))
    return copy
