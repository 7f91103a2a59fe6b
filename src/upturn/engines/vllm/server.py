"""Reaching a vLLM server, and what it must be started with."""

import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx

from upturn.engines.vllm.installation import program
from upturn.errors import InputError, Outage, UpturnError
from upturn.processes import ON_LOOPBACK
from upturn.settings import SamplerSettings

RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # The limits on an adapter's rank that vLLM accepts.
VARIABLES = {
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
    "VLLM_SERVER_DEV_MODE": "1",  # For the routes that sleep and that reload weights.
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # Or it opens a socket to a public address to learn its own.
    **ON_LOOPBACK,
}


class Lost(Outage):
    """The server is gone, or no longer holds what it was given."""


@dataclass(frozen=True)
class Serving:
    """What a server must be started with."""

    model: Path
    rank: int | None  # None: whole weights are trained.
    half: bool
    max_tokens: int
    gpu: bool
    image_options: Mapping[str, Any] | None = None  # For its processor. None: it is shown no images.

    def command(self, settings: SamplerSettings) -> list[str]:
        # On a GPU, its kernels for adapters take only 16 bits.
        dtype = "bfloat16" if self.half else "auto" if self.gpu and self.rank else "float32"
        options = {
            "--dtype": dtype,
            "--max-model-len": str(self.max_tokens),
            "--logprobs-mode": "processed_logprobs",  # At the sampling temperature.
            "--generation-config": "vllm",  # And not the model's own sampling settings.
            "--gpu-memory-utilization": str(settings.gpu_share),
        }
        flags = ["--disable-uvicorn-access-log"]
        if not self.gpu:  # vLLM's CPU build dies if it splits the prompt of a request that has a seed.
            flags += ["--enforce-eager", "--no-enable-chunked-prefill"]
        flags += ["--enable-sleep-mode"] if settings.sleep and self.gpu else []
        if self.rank:
            flags += ["--enable-lora", "--max-lora-rank", str(next((r for r in RANKS if r >= self.rank), self.rank))]
            flags += ["--max-loras", "2"]  # The last version's replies go on beside those of the next.
        if self.image_options is not None:
            flags += ["--enable-scale-out"]  # For the one route that takes images beside token ids.
            options["--mm-processor-kwargs"] = json.dumps(self.image_options)
            options["--limit-mm-per-prompt"] = json.dumps({"video": 0})
        if settings.tensor_parallel > 1:
            options["--tensor-parallel-size"] = str(settings.tensor_parallel)
        words = [word for pair in options.items() for word in pair]
        return [program(settings), "serve", str(self.model.absolute()), *words, *flags, *settings.arguments]


class Server:
    """One that somebody else keeps running."""

    def __init__(self, url: str, seconds: float, socket: str | None = None) -> None:
        self.seconds, key = seconds, os.environ.get("VLLM_API_KEY", "").strip()
        self.client = httpx.Client(
            base_url=url.removesuffix("/v1"),
            # No connection is kept: the server closes idle ones, and a request that met that would look like its death.
            transport=httpx.HTTPTransport(uds=socket, limits=httpx.Limits(max_keepalive_connections=0)),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=seconds,
            trust_env=False,
        )

    def call(self, route: str, body: Any = None) -> httpx.Response:
        try:
            response = self.client.get(route) if body is None else self.client.post(route, json=body)
        except httpx.HTTPError as error:
            raise Lost(f"vLLM gave no answer to {route} ({type(error).__name__})") from None
        if response.is_success:
            return response
        cause = f"vLLM answered {route} with status {response.status_code}: {response.text:.400}"
        if response.is_server_error or (response.status_code == httpx.codes.NOT_FOUND and "does not exist" in cause):
            raise Lost(cause)
        if response.status_code in (httpx.codes.NOT_FOUND, httpx.codes.UNAUTHORIZED):
            raise InputError(f"sampler.url: {cause}; see VLLM_API_KEY, or start it with `upturn vllm serve`")
        raise UpturnError(cause)

    def ready(self) -> None:
        """Wait until it answers."""
        if not self._answers():
            print(f"Waiting for vLLM at {self.client.base_url}", file=sys.stderr)
        deadline = time.monotonic() + self.seconds
        while not self._answers():
            if time.monotonic() > deadline:
                raise Outage(f"sampler.url: {self.client.base_url} has not answered for {self.seconds:g} s")
            time.sleep(0.5)

    def path_of(self, folder: Path) -> str:
        """Where the server finds a folder of this machine."""
        return str(folder)

    def forget(self, folder: Path) -> None:
        """It will not read that folder again."""

    def give_up(self) -> None:
        """It has failed a request."""

    def leave(self) -> None:
        """Its sampler has no more use for it."""

    def last_words(self) -> str:
        """What its log says of its failure, to follow a message."""
        return ""

    def _answers(self) -> bool:
        with suppress(httpx.HTTPError):
            return self.client.get("/health", timeout=10).is_success
        return False


def environment_for(command: Sequence[str]) -> dict[str, str]:
    """vLLM compiles kernels with programs of its own environment."""
    path = os.pathsep.join([str(Path(command[0]).parent), os.environ.get("PATH", "")])
    return VARIABLES | dict(os.environ) | {"PATH": path}
