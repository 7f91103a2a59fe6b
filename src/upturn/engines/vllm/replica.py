"""One vLLM server as the sampler uses it: given weights, asked for replies, and brought back when it is lost."""

import json
import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar
from uuid import uuid4

from upturn.engines.sampler import Request
from upturn.engines.vllm.parity import Probe, require_parity
from upturn.engines.vllm.server import Lost, Server
from upturn.errors import InputError, Outage, UpturnError
from upturn.records import Ids
from upturn.settings import SamplerSettings

if TYPE_CHECKING:
    from upturn.engines.imaging import Imaging

logger = logging.getLogger(__name__)
T = TypeVar("T")
RECOVERIES = 2  # For one version of the weights.
UNBIASED = {"top_p": 1.0, "top_k": 0, "min_p": 0.0, "repetition_penalty": 1.0}  # Whatever the server's defaults are.
SAMPLING = {"logprobs": 0, "ignore_eos": True, **UNBIASED}


@dataclass(frozen=True, eq=False)
class Written:
    """One version of the policy on disk. It has all that a sync needs, since the trainer may have moved on."""

    version: int
    names: Mapping[str, str]  # Of each set of weights. The policy's own is "".
    folder: Path
    text: Ids
    scores: Mapping[str, Sequence[float]]  # The trainer's, of the text, by those names.
    bare_scores: Sequence[float] | None  # Without any adapter. None: whole weights are trained.
    on_ranks: bool  # Or in the stage's process. The two may round so differently that it would look like an update.

    @property
    def is_adapter(self) -> bool:
        return self.bare_scores is not None

    def name_of(self, weights: str = "") -> str:
        return self.names.get(weights, self.names[""])

    def place_of(self, name: str) -> Path:
        return self.folder / name / "weights"


class Replica:
    def __init__(
        self, server: Server, settings: SamplerSettings, max_tokens: int, imaging: "Imaging | None" = None
    ) -> None:
        self.server, self.settings, self.max_tokens, self.imaging = server, settings, max_tokens, imaging
        self.probe: Probe | None = None  # The last one.
        self._on_ranks = self._is_in_step = False
        self._held: list[Written] = []  # The newest last. Replies that began with the others may be unfinished.
        self._base, self._salt = "", uuid4().hex
        self._losses, self._allowed, self._recovering = 0, RECOVERIES, threading.RLock()

    @property
    def has_given_up(self) -> bool:
        """Until the next `load`."""
        return self._losses > self._allowed

    def load(self, written: Written) -> None:
        with self._recovering:
            self._allowed = self._losses + RECOVERIES
            self._held = [*(own for own in self._held if written.is_adapter and own is not written), written]
            try:
                self._sync([written] if self._is_in_step else self._held)
            except Lost as cause:
                self._recover(self._losses, cause)

    def unload(self, written: Written) -> None:
        """Or a server that outlives the run would collect them."""
        with self._recovering:
            self._held = [own for own in self._held if own is not written]
            needed = {name for own in self._held for name in own.names.values()}
            for name in set(written.names.values()) - needed:
                if written.is_adapter:
                    with suppress(UpturnError):
                        self.server.call("/v1/unload_lora_adapter", {"lora_name": name})
                self.server.forget(written.place_of(name))

    def sleep(self) -> None:
        with suppress(Lost):  # The next sync will find out.
            self.server.call("/sleep?level=1", {})

    def complete(self, written: Written, request: Request) -> tuple[list[int], list[float]]:
        def once() -> tuple[list[int], list[float]]:
            options = {"max_tokens": request.max_tokens, "temperature": request.temperature, "seed": request.seed}
            model = written.name_of(request.weights)
            ask = self._ask if min(request.prompt) >= 0 else self._show
            choice = ask(written, model, request.prompt, stop_token_ids=request.stop_ids, **options)
            ids, given = choice["token_ids"], choice["logprobs"] or {}
            logprobs = given.get("token_logprobs") or [entry["logprob"] for entry in given.get("content") or ()]
            if not ids or len(ids) != len(logprobs) or choice["finish_reason"] not in ("stop", "length"):
                raise Lost(f"vLLM ended a reply with {choice['finish_reason']}")
            return ids, logprobs

        return self._patiently(once)

    def _sync(self, versions: Sequence[Written]) -> None:
        server, newest, self._is_in_step = self.server, versions[-1], False
        server.ready()
        with nullcontext() if self.settings.sleep else suppress(InputError):  # An earlier run may have left it asleep.
            if server.call("/is_sleeping").json()["is_sleeping"]:
                server.call("/wake_up", {})
        base = next(entry for entry in server.call("/v1/models").json()["data"] if not entry.get("parent"))
        self._base = base["id"]
        if (room := base.get("max_model_len") or self.max_tokens) < self.max_tokens:
            raise InputError(f"episode.max_tokens is {self.max_tokens}, but the vLLM server takes at most {room}")
        before = self.probe if newest.on_ranks == self._on_ranks else None
        if newest.bare_scores is not None:
            before = before or Probe(newest.bare_scores, self._scores(newest, self._base))
            for name, place in {name: own.place_of(name) for own in versions for name in own.names.values()}.items():
                adapter = {"lora_name": name, "lora_path": server.path_of(place), "load_inplace": True}
                server.call("/v1/load_lora_adapter", adapter)
        else:
            server.call("/update_weight_version", {"new_version": "loading"})
            weights = {"weights_path": server.path_of(newest.place_of(newest.name_of()))}
            server.call("/collective_rpc", {"method": "reload_weights", "kwargs": weights})
            server.call("/reset_prefix_cache", {})
            server.call("/update_weight_version", {"new_version": newest.name_of()})
        self._salt = uuid4().hex
        probes = {role: Probe(newest.scores[name], self._scores(newest, name)) for role, name in newest.names.items()}
        for role, probe in probes.items():
            require_parity(probe, None if role else before, self.settings.max_gap)
        self.probe, self._on_ranks = probes[""], newest.on_ranks
        self._is_in_step = True

    def _scores(self, written: Written, model: str) -> list[float]:
        text = written.text
        found = self._ask(written, model, text, max_tokens=1, temperature=0, prompt_logprobs=0)["prompt_logprobs"]
        return [entry[str(token)]["logprob"] for token, entry in zip(text[1:], found[1:], strict=True)]

    def _ask(self, written: Written, name: str, prompt: Ids, **options: Any) -> Any:
        return self._answer(written, name, "/v1/completions", {"prompt": prompt, **SAMPLING, **options})["choices"][0]

    def _show(self, written: Written, name: str, prompt: Ids, **options: Any) -> Any:
        """vLLM expands each image's placeholder itself, and says what it has made of the prompt."""
        assert self.imaging
        ids, images = self.imaging.collapsed(prompt)
        parts = [{"type": "image_url", "url": image.url, "uuid": image} for image in images]
        body = {"token_ids": ids, "content_parts": parts, "sampling_params": {**SAMPLING, **options}}
        answer = self._answer(written, name, "/inference/v1/generate", body)
        if (found := answer["prompt_token_ids"]) != self.imaging.expanded(prompt):
            raise InputError(
                f"vLLM has made other tokens of a prompt's images ({len(found)} in all, and not {len(prompt)}); "
                f"start it with --mm-processor-kwargs '{json.dumps(self.imaging.options)}'"
            )
        return answer["choices"][0]

    def _answer(self, written: Written, name: str, route: str, body: Mapping[str, Any]) -> Any:
        # Each sync has a salt, so nothing cached before it is used: whole weights all go by the base's name.
        model = name if written.is_adapter else self._base
        fixed = {"model": model, "return_token_ids": True, "cache_salt": self._salt}
        answer = self.server.call(route, {**fixed, **body}).json()
        if answer["model"] != model:
            raise UpturnError(f"vLLM was asked for {model}, but answered as {answer['model']}")
        # A lost adapter fails by its name. A restarted server would answer from its own whole weights without a word.
        if not written.is_adapter and (held := self.server.call("/weight_info").json()["weight_version"]) != name:
            raise Lost(f"vLLM holds the weights {held}, and not {name}")
        return answer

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
            if not self._held:  # Nobody waits for the reply.
                raise cause
            while losses == self._losses or self.has_given_up:
                self._losses = losses = self._losses + 1
                if self.has_given_up:
                    raise Outage(f"{cause}{self.server.last_words()}")
                logger.warning("%s. Bringing it back.%s", cause, self.server.last_words())
                self.server.give_up()
                try:
                    self._sync(self._held)
                    return
                except Lost as again:
                    cause = again
