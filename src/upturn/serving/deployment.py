"""One policy, loaded and ready: it replies to calls, and plays the agent that it was trained as."""

import asyncio
import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import Any

from upturn.engines.continuous import ContinuousSampler
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sampler
from upturn.engines.vllm.sampler import VllmSampler
from upturn.errors import InputError
from upturn.gateway.calls import Call, Refusal, Reply, too_long
from upturn.gateway.contexts import Contexts
from upturn.gateway.reading import Reading
from upturn.recipes import recipe_of
from upturn.records import AGENT, Episode, Message, Stop, Turn
from upturn.rollout.agents.program import Program
from upturn.rollout.chat import Chat
from upturn.rollout.play import Play
from upturn.rollout.speakers import Cast, PolicySpeaker
from upturn.serving.recorder import Recorder
from upturn.serving.source import LiveSource
from upturn.settings import Settings
from upturn.store.checkpoints import Checkpoint
from upturn.threads import run_to_end


@dataclass(frozen=True)
class Release:
    """What to serve."""

    name: str
    settings: Settings  # Those that it was trained with, but for where and how it is to run.
    checkpoint: Path | None  # None: the policy that training starts from.
    assets: Path | None = None  # As they were stored with its tasks.


class Deployment:
    def __init__(self, release: Release, recorder: Recorder | None = None) -> None:
        self.name, self.settings, self.recorder = release.name, release.settings, recorder
        settings, limits = self.settings, self.settings.episode
        policy, self.recipe = Policy(settings.model, release.checkpoint), recipe_of(settings)
        if not policy.network.takes(limits.max_tokens):
            raise InputError(f"the context is {limits.max_tokens}, but the model takes {policy.network.max_tokens}")
        if release.checkpoint:
            saved = Checkpoint.open(release.checkpoint).fitting(self.recipe.parts("library"))
            saved.restore(self.recipe.parts("library"))
            saved.load(self.recipe.parts("library"))
        self.renderer = policy.renderer(settings.model.actions)
        self.contexts = Contexts(self.renderer, limits.max_tokens, is_shared=True)
        self.source = LiveSource(settings, release.assets)
        self.sampler: Sampler
        if settings.sampler.name == "vllm":
            self.sampler = VllmSampler(policy, settings.sampler.model_copy(update={"replicas": 1}), limits.max_tokens)
        else:
            self.sampler = ContinuousSampler(policy, limits.concurrency)
        self._serving, self._lock = ExitStack(), RLock()

    @property
    def ignored(self) -> list[str]:
        return self.recipe.agent.ignore if isinstance(self.recipe.agent, Program) else []

    def open(self) -> None:
        """Also to begin again. It samples a token, so that weights which do not work never get a request."""
        with self._lock, ExitStack() as stack:
            self._serving.close()
            stack.enter_context(self.sampler.serving())
            run_to_end(self.sampler.sample(Request(self.renderer.encode("a"), 0, 1, 0.0, ())))
            self._serving = stack.pop_all()

    @property
    def is_lost(self) -> bool:
        return isinstance(self.sampler, VllmSampler) and self.sampler.has_given_up

    def regain(self) -> None:
        """A stage stops when vLLM keeps failing. A server must try again."""
        with self._lock:
            if self.is_lost:
                self.open()

    def close(self) -> None:
        with self._lock:
            self._serving.close()
        self.source.close()

    def chat(self, call: Call) -> Chat:
        agent = self.recipe.agent
        role = call.role or (agent.role_of(call) if isinstance(agent, Program) else AGENT)
        if role not in agent.roles | {AGENT}:
            raise Refusal(400, f"there is no role {role:.80}; choose from {', '.join(sorted(agent.roles))}")
        if role in self.recipe.roles and (other := self.recipe.roles[role].other):
            raise Refusal(400, f"the role {role} is played by {other.name}, which is not served here")
        return self.contexts.chat(call, role)

    async def answer(self, call: Call) -> AsyncGenerator[Reply, None]:
        chat, limits, loop = self.chat(call), self.settings.episode, asyncio.get_running_loop()
        if (room := limits.max_tokens - len(prompt := chat.prompt)) < 1:
            raise too_long(len(prompt), limits.max_tokens)
        reading = Reading(call, chat.renderer, prompt, Reply(secrets.token_hex(12), self.name, len(prompt)))
        grown, so_far = asyncio.Event(), list[int]()

        def watch(ids: Sequence[int]) -> bool:
            if call.streams:
                so_far.append(ids[-1])
                with suppress(RuntimeError):  # The loop has ended, and the others in the batch must go on.
                    loop.call_soon_threadsafe(grown.set)
            return reading.stops(ids)

        temperature = reading.temperature(self.settings.evaluation.temperature)
        seed = secrets.randbits(63) if call.seed is None else call.seed % 2**63
        most = min(room, call.max_tokens or limits.max_reply_tokens)
        request = Request(prompt, seed, most, temperature, chat.renderer.stop_ids, chat.role, watch)
        (sampling := asyncio.ensure_future(self.sampler.sample(request))).add_done_callback(lambda _: grown.set())
        try:
            while await grown.wait() and not sampling.done():
                grown.clear()
                if (partial := reading.so_far(so_far.copy())).text:
                    yield partial
        finally:
            sampling.cancel()
        sample = reading.cut(sampling.result())
        reply, parent = reading.whole(sample.ids, sample.logprobs), self.contexts.parent(call)
        self.contexts.remember(call, reply, reply.id, sample.ids)
        if self.recorder:
            turn = Turn(
                id=reply.id,
                parent=parent,
                role=chat.role,
                policy_version=None,
                prompt_ids=prompt,
                sampled_ids=sample.ids,
                logprobs=sample.logprobs,
                temperature=temperature,
                seed=seed,
                message=chat.renderer.read(sample.ids, prompt)[0],
                signals={"malformed": float(reply.is_malformed)},
            )
            seen, tools = chat.last_shown if parent else chat.messages, [tool.schema for tool in call.tools]
            self._record(turn, seen, tools, is_cut=reply.finish == "length")
        yield reply

    async def play(self, question: str, about: str | None) -> Episode:
        """Its id is that of its last turn, which feedback is about."""
        name, recipe = secrets.token_hex(12), self.recipe
        speaker = Cast(PolicySpeaker(self.sampler, self.settings.evaluation.temperature), recipe.roles)
        async with self.source.current() as source:
            task = source.environment.ask(question, source.assets, about)
            play = Play(source.arena(self.renderer, recipe.library), task, name, secrets.randbits(63), speaker)
            episode = await play.run(recipe.agent)
        for turn in episode.turns:
            is_cut = episode.stop is Stop.TOKEN_LIMIT and turn is episode.turns[-1]
            self._record(turn, () if turn.parent else episode.opening, episode.tools, is_cut=is_cut)
        return replace(episode, id=episode.turns[-1].id if episode.turns else name)

    def _record(self, turn: Turn, seen: Sequence[Message], tools: Sequence[Mapping[str, Any]], *, is_cut: bool) -> None:
        if self.recorder:
            is_frozen = turn.role in self.recipe.roles and not self.recipe.roles[turn.role].is_trained
            signals = {**turn.signals, **({"cut": 1.0} if is_cut else {})}
            turn = replace(turn, model=self.name, signals=signals, given=turn.given or is_frozen)
            self.recorder.add_call(turn, seen, tools, self.renderer)
