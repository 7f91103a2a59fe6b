"""Sampling through vLLM: token ids in and out, under a name that stands for one version of the weights."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from uuid import uuid4

import torch

from upturn.engines.locating import WEIGHTS, folder_digest, is_here, weights_folder
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sample, ServerBatching
from upturn.engines.vllm.parity import TEXT, Probe, distance, own_logprobs, require_parity
from upturn.engines.vllm.server import Lost, Server, Serving, server_for
from upturn.errors import InputError, Outage, UpturnError
from upturn.records import Ids
from upturn.settings import SamplerSettings
from upturn.store.files import remove
from upturn.store.replies import cached_reply
from upturn.tools import run_detached

logger = logging.getLogger(__name__)
T = TypeVar("T")
RECOVERIES = 2  # In one call to `serving`.
HOT = 2.0  # At this temperature, a server that reports raw log-probabilities is far off.
UNBIASED = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}  # Whatever the server's defaults are.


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
        gpu=policy.network.device.type == "cuda",
    )


class VllmSampler(ServerBatching):
    def __init__(self, policy: Policy, settings: SamplerSettings, max_tokens: int, work: Path | None = None) -> None:
        """The server reads the weights from `work`, and finished replies are kept there until the weights change."""
        self._keeps_replies = work is not None
        self.policy, self.settings, self.max_tokens = policy, settings, max_tokens
        self._temporary = None if work else TemporaryDirectory(prefix="upturn-")
        self._folder = (Path(self._temporary.name) if self._temporary else work or Path()).absolute() / "vllm"
        self._lora = policy.settings.tuning == "lora"
        self._text: Ids = tuple(policy.tokenizer.encode(TEXT, add_special_tokens=False))[: max_tokens - 1]
        self.name = ""  # Of the weights that are being served.
        self.probe: Probe | None = None  # The last one.
        self._others: dict[str, str] = {}  # Likewise, of each of the policy's named sets.
        self._version: object = None
        self._base, self._salt = "", uuid4().hex
        self._losses, self._recovering = 0, threading.Lock()

    @cached_property
    def server(self) -> Server:
        return server_for(self.settings, serving_of(self.policy, self.max_tokens))

    @property
    def has_given_up(self) -> bool:
        """Until `serving` begins again."""
        return self._losses > RECOVERIES

    @contextmanager
    def serving(self) -> Iterator[None]:
        self._losses = 0
        if self._version != (version := (self.policy.version, self.policy.edits, list(self.policy.named))):
            self._write_weights()
            self._version = version
        torch.cuda.empty_cache()  # What the trainer has freed, the server may need.
        try:
            self._sync()
        except Lost as cause:
            self._recover(0, cause)
        try:
            yield
        finally:
            for name in {self.name, *self._others.values()} if self._lora else ():
                with suppress(UpturnError):  # Or a server that outlives the run would collect them.
                    self.server.call("/v1/unload_lora_adapter", {"lora_name": name})
            if self.settings.sleep:
                with suppress(Lost):  # The next sync will find out.
                    self.server.call("/sleep?level=1", {})

    async def sample(self, request: Request) -> Sample:
        def ask() -> Any:
            return self._patiently(lambda: self._complete(request))

        if request.weights in self.policy.named and not self._lora:
            raise InputError("vLLM holds one set of whole weights; use model.tuning=lora, or sampler.name=local")
        name = self._others.get(request.weights, self.name)
        replies, key = self._folder / name / "replies", astuple(replace(request, watch=None))
        ids, logprobs = await run_detached(lambda: cached_reply(key, ask, replies)[0] if self._keeps_replies else ask())
        return Sample(tuple(ids), tuple(logprobs), self.policy.version, name)

    def _write_weights(self) -> None:
        self.name, self._others = self._written(), {}
        for role in self.policy.named if self._lora else ():
            with self.policy.wearing(role):
                self._others[role] = self._written()
        for earlier in self._folder.glob("upturn-*"):
            if earlier.name not in (self.name, *self._others.values()):
                remove(earlier)

    def _written(self) -> str:
        """The name holds a hash of the weights: vLLM's cache would take other weights under an old name for the old."""
        own_logprobs(self.policy, self._text)  # Weights that are not finite are never sent.
        draft = self._folder / "draft"
        remove(draft)
        dtype = torch.float32 if self._lora else self.policy.network.dtype
        with self.policy.holding({name: weight.detach().to(dtype) for name, weight in self.policy.weights().items()}):
            self.policy.save(draft)
        remove(weights := self._weights(name := f"upturn-{self.policy.version}-{folder_digest(draft)}"))
        weights.parent.mkdir(exist_ok=True)
        draft.rename(weights)
        return name

    def _weights(self, name: str) -> Path:
        return self._folder / name / "weights"

    def _sync(self) -> None:
        server, first = self.server, self.probe is None
        server.ready()
        with nullcontext() if self.settings.sleep else suppress(InputError):  # An earlier run may have left it asleep.
            if server.call("/is_sleeping").json()["is_sleeping"]:
                server.call("/wake_up", {})
        base = next(entry for entry in server.call("/v1/models").json()["data"] if not entry.get("parent"))
        self._base = base["id"]
        if (room := base.get("max_model_len") or self.max_tokens) < self.max_tokens:
            raise InputError(f"episode.max_tokens is {self.max_tokens}, but the vLLM server takes at most {room}")
        before = self.probe
        if self._lora:
            if first:  # Without its adapter, the policy is the server's own model.
                with self.policy.holding({n: w * 0 if "lora_B" in n else w for n, w in self._detached().items()}):
                    before = self._probed(self._base)
            for name in dict.fromkeys([self.name, *self._others.values()]):
                adapter = {"lora_name": name, "lora_path": str(self._weights(name)), "load_inplace": True}
                server.call("/v1/load_lora_adapter", adapter)
        else:
            server.call("/update_weight_version", {"new_version": "loading"})
            place = {"weights_path": str(self._weights(self.name))}
            server.call("/collective_rpc", {"method": "reload_weights", "kwargs": place})
            server.call("/reset_prefix_cache", {})
            server.call("/update_weight_version", {"new_version": self.name})
        self._salt = uuid4().hex
        require_parity(now := self._probed(self._served), before, self.settings.max_gap)
        for role, name in self._others.items():
            with self.policy.wearing(role):
                require_parity(self._probed(name), None, self.settings.max_gap)
        if first:
            self._require_tempered_logprobs()
        self.probe = now

    def _detached(self) -> dict[str, torch.Tensor]:
        return {name: weight.detach() for name, weight in self.policy.weights().items()}

    @property
    def _served(self) -> str:
        return self.name if self._lora else self._base

    def _probed(self, model: str) -> Probe:
        scores = self._ask(model, self._text, max_tokens=1, temperature=0, prompt_logprobs=0)["prompt_logprobs"]
        found = [entry[str(token)]["logprob"] for token, entry in zip(self._text[1:], scores[1:], strict=True)]
        return Probe(own_logprobs(self.policy, self._text), found)

    def _require_tempered_logprobs(self) -> None:
        prompt = self._text[: len(self._text) // 2]
        ids, found = self._complete(Request(prompt, 0, min(16, len(prompt)), HOT, ()))
        hot, raw = (own_logprobs(self.policy, (*prompt, *ids), t)[-len(ids) :] for t in (HOT, 1.0))
        if distance(found, raw) < distance(found, hot):
            raise InputError("sampler.url: vLLM must be started with --logprobs-mode processed_logprobs")

    def _complete(self, request: Request) -> tuple[list[int], list[float]]:
        choice = self._ask(
            self._others.get(request.weights, self._served),
            request.prompt,
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            seed=request.seed,
            stop_token_ids=request.stop_ids,
        )
        ids, logprobs = choice["token_ids"], choice["logprobs"]["token_logprobs"]
        if not ids or len(ids) != len(logprobs) or choice["finish_reason"] not in ("stop", "length"):
            raise Lost(f"vLLM ended a reply with {choice['finish_reason']}")
        return ids, logprobs

    def _ask(self, model: str, prompt: Ids, **options: Any) -> Any:
        # Each sync has a salt, so nothing cached before it is used: whole weights all go by the base's name.
        fixed = {"logprobs": 0, "return_token_ids": True, "ignore_eos": True, "cache_salt": self._salt, **UNBIASED}
        answer = self.server.call("/v1/completions", {"model": model, "prompt": prompt, **fixed, **options}).json()
        if answer["model"] != model:
            raise UpturnError(f"vLLM was asked for {model}, but answered as {answer['model']}")
        # A lost adapter fails by its name. A restarted server would answer from its own whole weights without a word.
        if not self._lora and (held := self.server.call("/weight_info").json()["weight_version"]) != self.name:
            raise Lost(f"vLLM holds the weights {held}, and not {self.name}")
        return answer["choices"][0]

    def _patiently(self, work: Callable[[], T]) -> T:
        while True:
            with self._recovering:
                losses = self._losses
            try:
                result = work()
                if losses == self._losses:  # Else a restarted server may have answered before it had the weights.
                    return result
            except Lost as cause:
                self._recover(losses, cause)

    def _recover(self, losses: int, cause: Lost) -> None:
        """Of the threads that met the same loss, the first mends it and the others wait."""
        with self._recovering:
            while losses == self._losses or self._losses > RECOVERIES:
                self._losses = losses = self._losses + 1
                if self._losses > RECOVERIES:
                    raise Outage(f"{cause}{self.server.last_words()}")
                logger.warning("%s. Bringing it back.%s", cause, self.server.last_words())
                self.server.give_up()
                try:
                    self._sync()
                    return
                except Lost as again:
                    cause = again
