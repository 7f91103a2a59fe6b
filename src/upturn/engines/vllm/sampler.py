"""Sampling through vLLM: token ids in and out, under a name that stands for one version of the weights."""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import astuple, replace
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from upturn.engines.affinity import Affinity
from upturn.engines.locating import WEIGHTS, folder_digest, is_here, weights_folder
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sample, ServerBatching
from upturn.engines.vllm.owning import servers_for
from upturn.engines.vllm.parity import TEXT, distance, own_logprobs
from upturn.engines.vllm.replica import Replica, Written
from upturn.engines.vllm.server import Server, Serving
from upturn.errors import InputError, Outage
from upturn.processes import allow_many_files
from upturn.records import Ids
from upturn.settings import SamplerSettings
from upturn.store.files import remove
from upturn.store.replies import cached_reply
from upturn.threads import run_detached, run_to_end

logger = logging.getLogger(__name__)
HOT = 2.0  # At this temperature, a server that reports raw log-probabilities is far off.
Servers = Callable[[SamplerSettings, Serving], Sequence[Server]]


def serving_of(policy: Policy, max_tokens: int) -> Serving:
    lora = policy.settings.tuning == "lora"
    config = policy.module.active_peft_config if lora else None
    # Whole weights are replaced at the first sync. The named model's let one server do for every policy.
    own = lora or not is_here(policy.settings, WEIGHTS)
    return Serving(
        model=(policy.base_folder if own else None) or weights_folder(policy.settings),
        rank=max([config.r, *config.rank_pattern.values()]) if config else None,
        half=policy.network.dtype == torch.bfloat16,
        max_tokens=max_tokens,
        gpu=policy.device.type == "cuda",
        image_options=policy.imaging.options if policy.imaging else None,
    )


class VllmSampler(ServerBatching):
    """Unfinished replies keep the adapter that they began with. New whole weights wait for them."""

    def __init__(
        self,
        policy: Policy,
        settings: SamplerSettings,
        max_tokens: int,
        work: Path | None = None,
        servers: Servers = servers_for,
    ) -> None:
        """The servers read the weights from `work`, and finished replies are kept there until the weights change."""
        allow_many_files()  # Each request has a socket.
        self._keeps_replies = work is not None
        self.policy, self.settings, self.max_tokens, self._servers = policy, settings, max_tokens, servers
        self._temporary = None if work else TemporaryDirectory(prefix="upturn-")
        self._folder = (Path(self._temporary.name) if self._temporary else work or Path()).absolute() / "vllm"
        self._lora = policy.settings.tuning == "lora"
        self._text: Ids = tuple(policy.tokenizer.encode(TEXT, add_special_tokens=False))[: max_tokens - 1]
        self._place_of = Affinity(settings.replicas)
        self._stamp: object = None
        self._written: Written | None = None  # The newest.
        self._loaded: list[Written] = []  # New replies are asked of the last.
        self._down: set[Replica] = set()
        self._unfinished: Counter[Written] = Counter()
        self._change, self._is_changing, self._is_checked = threading.Condition(), False, False

    @cached_property
    def replicas(self) -> list[Replica]:
        servers = self._servers(self.settings, serving_of(self.policy, self.max_tokens))
        return [Replica(server, self.settings, self.max_tokens, self.policy.imaging) for server in servers]

    @property
    def has_given_up(self) -> bool:
        """Until `serving` begins again."""
        return any(replica.has_given_up for replica in self.replicas)

    @contextmanager
    def serving(self) -> Iterator[None]:
        is_outermost = not self._loaded
        if self._stamp != self.policy.stamp:
            self._written, self._stamp = self._write(), self.policy.stamp
        assert self._written
        try:
            if self._written not in self._loaded:
                self._load(self._written)
            yield
        finally:
            if is_outermost:
                self._unload(self._loaded)
                if self.settings.sleep:
                    self._on_each(Replica.sleep)

    async def sample(self, request: Request) -> Sample:
        if request.weights in self.policy.named and not self._lora:
            raise InputError("vLLM holds one set of whole weights; use model.tuning=lora, or sampler.name=local")
        return await run_detached(partial(self._sample, self._place_of(request.group), request))

    def close(self) -> None:
        for replica in vars(self).pop("replicas", ()):
            replica.server.leave()

    def _sample(self, place: int, request: Request) -> Sample:
        with self._change:
            self._change.wait_for(lambda: not self._is_changing)
            self._unfinished[written := self._loaded[-1]] += 1
        try:
            ask, name = partial(self._complete, place, written, request), written.name_of(request.weights)
            replies, key = self._folder / name / "replies", astuple(replace(request, watch=None))
            ids, logprobs = cached_reply(key, ask, replies)[0] if self._keeps_replies else ask()
        finally:
            with self._change:
                self._unfinished -= Counter([written])
                self._change.notify_all()
        return Sample(tuple(ids), tuple(logprobs), written.version, name)

    def _complete(self, place: int, written: Written, request: Request) -> tuple[list[int], list[float]]:
        while True:
            up = [replica for replica in self.replicas if replica not in self._down]
            replica = self.replicas[place] if not up or self.replicas[place] in up else up[place % len(up)]
            with self._unless_others_are_up(replica):
                return replica.complete(written, request)

    @contextmanager
    def _unless_others_are_up(self, replica: Replica) -> Iterator[None]:
        """Its outage is an error. Otherwise they take its work, until it gets the next weights."""
        try:
            yield
        except Outage as cause:
            with self._change:
                if self._down | {replica} == set(self.replicas):
                    raise
                if replica not in self._down:
                    logger.warning("A replica is left out for now: %s", cause)
                self._down.add(replica)

    def _load(self, written: Written) -> None:
        def load(replica: Replica) -> None:
            with self._unless_others_are_up(replica):
                replica.load(written)
                self._down.discard(replica)

        torch.cuda.empty_cache()  # What the trainer has freed, the server may need.
        if self.policy.ranks and self.policy.ranks.are_running and not self.settings.own_gpus:
            self.policy.ranks.call("release")
        with self._paused() if self._loaded and not self._lora else nullcontext():
            self._on_each(load)
            with self._change:
                self._loaded = [*self._loaded, written]
                finished = [own for own in self._loaded[:-1] if not self._unfinished[own]]
        self._unload(finished)
        for earlier in self._folder.glob("upturn-*"):
            if not any(earlier.name in own.names.values() for own in self._loaded):
                remove(earlier)
        if not self._is_checked:
            self._require_tempered_logprobs(written)
            self._is_checked = True

    def _unload(self, versions: list[Written]) -> None:
        self._loaded = [own for own in self._loaded if own not in versions]
        for written in versions:
            self._on_each(partial(Replica.unload, written=written))

    @contextmanager
    def _paused(self) -> Iterator[None]:
        try:
            with self._change:
                self._is_changing = True
                self._change.wait_for(lambda: not self._unfinished)
            yield
        finally:
            with self._change:
                self._is_changing = False
                self._change.notify_all()

    def _on_each(self, work: Callable[[Replica], None]) -> None:
        """Side by side, since a start takes minutes."""

        async def together() -> Any:
            return await asyncio.gather(*(run_detached(partial(work, replica)) for replica in self.replicas))

        if len(self.replicas) == 1:
            work(self.replicas[0])
        else:
            run_to_end(together())

    def _write(self) -> Written:
        policy, names, scores = self.policy, {}, {}
        for role in ["", *(policy.named if self._lora else ())]:
            with policy.wearing(role):
                own = own_logprobs(policy, self._text)  # Weights that are not finite are never sent.
                names[role] = self._saved()
                scores[names[role]] = own
        on_ranks = bool(policy.ranks and policy.ranks.are_running)
        bare = self._written.bare_scores if self._written and self._written.on_ranks == on_ranks else None
        if self._lora and bare is None:
            with policy.holding({n: w.detach() * ("lora_B" not in n) for n, w in policy.weights().items()}):
                bare = own_logprobs(policy, self._text)
        return Written(policy.version, names, self._folder, self._text, scores, bare, on_ranks)

    def _saved(self) -> str:
        """The name holds a hash of the weights: vLLM's cache would take other weights under an old name for the old."""
        remove(draft := self._folder / "draft")
        dtype = torch.float32 if self._lora else self.policy.network.dtype
        with self.policy.holding({name: weight.detach().to(dtype) for name, weight in self.policy.weights().items()}):
            self.policy.save(draft)
        name = f"upturn-{self.policy.version}-{folder_digest(draft)}"
        if (weights := self._folder / name / "weights").exists():
            remove(draft)
        else:
            weights.parent.mkdir(exist_ok=True)
            draft.rename(weights)
        return name

    def _require_tempered_logprobs(self, written: Written) -> None:
        prompt = self._text[: len(self._text) // 2]
        ids, found = self._complete(0, written, Request(prompt, 0, min(16, len(prompt)), HOT, ()))
        hot, raw = (own_logprobs(self.policy, (*prompt, *ids), t)[-len(ids) :] for t in (HOT, 1.0))
        if distance(found, raw) < distance(found, hot):
            raise InputError("sampler.url: vLLM must be started with --logprobs-mode processed_logprobs")
