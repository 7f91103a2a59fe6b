"""Reaching a vLLM server: the user's, or one that is started here and ends with this process."""

import atexit
import os
import re
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from upturn.engines.vllm.installation import program
from upturn.errors import InputError, Outage, UpturnError
from upturn.processes import child
from upturn.settings import SamplerSettings

RANKS = (8, 16, 32, 64, 128, 256, 320, 512)  # The limits on an adapter's rank that vLLM accepts.
LOG_LINES = 5
VARIABLES = {
    "VLLM_ALLOW_RUNTIME_LORA_UPDATING": "1",
    "VLLM_SERVER_DEV_MODE": "1",  # For the routes that sleep and that reload weights.
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_OFFLINE": "1",
    "VLLM_HOST_IP": "127.0.0.1",  # Or it opens a socket to a public address to learn its own.
    **dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo" if sys.platform == "linux" else "lo0"),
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
        flags = [
            "--disable-uvicorn-access-log",
        ]
        if not self.gpu:  # vLLM's CPU build dies if it splits the prompt of a request that has a seed.
            flags += ["--enforce-eager", "--no-enable-chunked-prefill"]
        flags += ["--enable-sleep-mode"] if settings.sleep and self.gpu else []
        if self.rank:
            flags += ["--enable-lora", "--max-lora-rank", str(next((r for r in RANKS if r >= self.rank), self.rank))]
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

    def give_up(self) -> None:
        """It has failed a request."""

    def last_words(self) -> str:
        """What its log says of its failure, to follow a message."""
        return ""

    def _answers(self) -> bool:
        with suppress(httpx.HTTPError):
            return self.client.get("/health", timeout=10).is_success
        return False


class OwnServer(Server):
    """It listens on a socket in a private folder, because its routes for weights take no key."""

    def __init__(self, command: Sequence[str], seconds: float) -> None:
        self.command, self._folder, self._running = list(command), TemporaryDirectory(prefix="upturn-"), ExitStack()
        self.socket, self.log = Path(self._folder.name, "socket"), Path(self._folder.name, "log")
        self.process: Popen[bytes] | None = None
        super().__init__("http://localhost", seconds, str(self.socket))

    def ready(self) -> None:
        if self.process and self.process.poll() is None:
            return
        self.give_up()
        print("Starting vLLM", file=sys.stderr)
        log = self._running.enter_context(self.log.open("wb"))
        command = [*self.command, "--uds", str(self.socket)]
        self.process = self._running.enter_context(child(command, environment_for(command), log))
        deadline = time.monotonic() + self.seconds
        while not self._answers():
            if (ended := self.process.poll() is not None) or time.monotonic() > deadline:
                self.give_up()
                cause = "ended as it started" if ended else f"did not start in {self.seconds:g} s (sampler.seconds)"
                raise UpturnError(f"vLLM {cause}.{self.last_words()}")
            time.sleep(0.2)

    def give_up(self) -> None:
        self._running.close()
        self.process = None
        self.socket.unlink(missing_ok=True)

    def last_words(self) -> str:
        """The cause is in the first traceback. The later ones are of the processes that only saw it die."""
        lines = self.log.read_text(errors="replace").splitlines()
        errors = [line for line in lines if re.search(r"\w(Error|Exception): ", line)][:LOG_LINES]
        return "".join(f"\n  {line:.400}" for line in errors or lines[-LOG_LINES:])


def environment_for(command: Sequence[str]) -> dict[str, str]:
    """vLLM compiles kernels with programs of its own environment."""
    path = os.pathsep.join([str(Path(command[0]).parent), os.environ.get("PATH", "")])
    return VARIABLES | dict(os.environ) | {"PATH": path}


_own: list[OwnServer] = []  # At most one. Starting takes a minute or more, so a process's policies share it.


def server_for(settings: SamplerSettings, serving: Serving) -> Server:
    if settings.url:
        return Server(settings.url, settings.seconds)
    command = serving.command(settings)
    if not _own or _own[0].command != command:
        end_own_server()
        _own.append(OwnServer(command, settings.seconds))
    return _own[0]


@atexit.register
def end_own_server() -> None:
    while _own:
        _own.pop().give_up()
