"""The policy that is being served. Another can take its place while requests go on."""

import asyncio
import logging
from collections import OrderedDict
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self

from upturn.errors import InputError, Outage, UpturnError
from upturn.gateway.calls import Call, Refusal, Reply
from upturn.records import Episode, Message, Stop, text_of
from upturn.rollout.recordings import calls_in, tools_in
from upturn.serving.deployment import Deployment, Release
from upturn.serving.recorder import Recorder
from upturn.serving.succession import Succession
from upturn.store.log_messages import Said
from upturn.threads import run_detached, run_to_end

logger = logging.getLogger(__name__)
PAUSE_SECONDS = 0.02
OF_TOKENS = {"name", "revision", "actions"}  # The model's settings that decide what ids mean.
MAX_QUESTION_CHARACTERS = 200_000


@dataclass(frozen=True)
class Answer:
    id: str  # For feedback.
    model: str
    answer: str | None  # What its last turn handed in or said. None if it did not finish.
    result: str  # What the environment showed after that, such as a query's rows.
    stop: Stop
    messages: list[Message]

    @classmethod
    def of(cls, episode: Episode, model: str) -> Self:
        answer, last = None, episode.turns[-1] if episode.turns else None
        if last and episode.stop is Stop.DONE:
            tools = tools_in(episode)
            calls = [call for call in calls_in(last, tools) if any(tool.name == call.name for tool in tools)]
            given = [*calls[-1].arguments.values()] if calls and isinstance(calls[-1].arguments, dict) else []
            answer = str(given[0]) if len(given) == 1 else text_of(last.message | {"reasoning_content": None}).strip()
        result = "\n".join(map(text_of, last.observation)) if last else ""
        return cls(episode.id, model, answer, result, episode.stop, episode.conversation)


class Host:
    """`with Host(release) as host: host.ask(question)`. It may be asked from several threads."""

    def __init__(self, release: Release, recorder: Recorder | None = None, ignored: Iterable[str] = ()) -> None:
        self.recorder, self._ignored, self._is_paused = recorder, frozenset(ignored), False
        self._has_hinted = False
        self.responses: OrderedDict[str, list[Said]] = OrderedDict()
        (first := Deployment(release, recorder)).open()
        self._deployments = Succession(first)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: Any) -> None:
        self.close()

    @property
    def model(self) -> str:
        return self._deployments.newest.name

    @property
    def ignored(self) -> frozenset[str]:
        return self._ignored.union(self._deployments.newest.ignored)

    def ask(self, question: str, about: str | None = None) -> Answer:
        """Run the whole agent. `about` picks among several databases or servers."""
        return run_to_end(self.ask_async(question, about))

    async def ask_async(self, question: str, about: str | None = None) -> Answer:
        if not question.strip() or len(question) > MAX_QUESTION_CHARACTERS:
            raise InputError(f"the question should have from 1 to {MAX_QUESTION_CHARACTERS:,} characters")
        async with self._deployment() as deployment:
            episode = await deployment.play(question, about)
        if episode.stop is Stop.INFRASTRUCTURE_ERROR:
            raise Outage(f"the agent's environment failed: {episode.error}")
        if not episode.turns:
            raise InputError(
                f"the prompt is too long: the context holds {deployment.settings.episode.max_tokens} tokens"
            )
        return Answer.of(episode, deployment.name)

    async def answer(self, call: Call) -> AsyncGenerator[Reply, None]:
        async with self._deployment() as deployment, aclosing(deployment.answer(call)) as replies:
            async for reply in replies:
                yield reply

    def count(self, call: Call) -> int:
        return len(self._deployments.newest.chat(call).prompt)

    def note(self, refusal: Refusal) -> None:
        if "unsupported" in (refusal.code or "") and not self._has_hinted:
            self._has_hinted = True
            logger.warning("A request was refused for a setting that cannot be honoured; --ignore drops one.")

    def read_source(self) -> None:
        """Now, and not when the first question comes."""
        self._deployments.newest.source.refreshed()

    def take_up(self, release: Release) -> None:
        """It returns when new requests go to the new policy. If that cannot be loaded, the old one goes on."""
        older, newer = self._deployments.newest, Deployment(release, self.recorder)
        if older.settings.model.model_dump(include=OF_TOKENS) == newer.settings.model.model_dump(include=OF_TOKENS):
            newer.contexts.go_on_from(older.contexts)
        shares_server = "vllm" in (older.settings.sampler.name, newer.settings.sampler.name)
        try:
            if shares_server:  # It may hold only one of them, so new requests wait until the others are done.
                self._is_paused = True
                self._deployments.wait_until_unused()
                older.close()
            newer.open()
            self._deployments.put(newer)
        except BaseException:
            if shares_server:
                with suppress(UpturnError):
                    older.open()
            raise
        finally:
            self._is_paused = False

    def close(self) -> None:
        self._deployments.newest.close()
        if self.recorder:
            self.recorder.close()

    @asynccontextmanager
    async def _deployment(self) -> AsyncIterator[Deployment]:
        while True:
            with self._deployments.using() as deployment:
                if not self._is_paused:
                    if deployment.is_lost:
                        await run_detached(deployment.regain)
                    yield deployment
                    return
            await asyncio.sleep(PAUSE_SECONDS)
