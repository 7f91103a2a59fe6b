"""vLLM servers on the cluster. An actor with the GPUs starts each, and passes its requests and weights on."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx

from upturn.cluster.actors import Actor, Job, dismiss, require_gpus
from upturn.engines.vllm.owning import OwnServer
from upturn.engines.vllm.server import Lost, Server, Serving
from upturn.errors import Gone
from upturn.settings import RaySettings, SamplerSettings


def ray_servers(cluster: RaySettings, settings: SamplerSettings, serving: Serving) -> list[Server]:
    def arguments(actor: Actor) -> tuple[Any, ...]:
        return settings, replace(serving, model=actor.bring(serving.model))

    job = Job("a vLLM server", _Attendant, arguments, settings.tensor_parallel * serving.gpu)
    require_gpus(cluster, job, settings.replicas)
    servers: list[RayServer] = []
    servers += [RayServer(cluster, job, servers) for _ in range(settings.replicas)]
    return [*servers]


class RayServer(Server):
    def __init__(self, cluster: RaySettings, job: Job, team: Sequence["RayServer"]) -> None:
        self.cluster, self.job, self.team = cluster, job, team
        self._proven: Actor | None = None  # The last one that was ready.
        self.actor, self._due = Actor(cluster, job), time.monotonic() + cluster.seconds

    @property
    def is_up(self) -> bool:
        """As far as is known."""
        return self.actor is self._proven and not self.actor.is_gone

    def call(self, route: str, body: Any = None) -> httpx.Response:
        with _as_lost():
            return self._ask("call", route, body)

    def ready(self) -> None:
        if self.actor.is_gone:
            self.actor, self._due = Actor(self.cluster, self.job), time.monotonic() + self.cluster.seconds
        # Any that is still up takes the work of a lost one until the next sync.
        can_wait = self._proven is None or not any(other.is_up for other in self.team if other is not self)
        with _as_lost():
            self.actor.wait(max(0.0, self._due - time.monotonic()) * can_wait)
            self.actor.call("ready")
        self._proven = self.actor

    def path_of(self, folder: Path) -> str:
        with _as_lost():
            return str(self.actor.bring(folder))

    def forget(self, folder: Path) -> None:
        self.actor.forget(folder)

    def give_up(self) -> None:
        with suppress(Gone):
            self._ask("give_up")

    def last_words(self) -> str:
        with suppress(Gone):
            return self._ask("last_words")
        return ""

    def leave(self) -> None:
        dismiss([self.actor])

    def _ask(self, method: str, *arguments: Any) -> Any:
        if not self.actor.is_ready:
            raise Gone(f"Ray has not started {self.job.name}")
        return self.actor.call(method, *arguments)


class _Attendant(OwnServer):
    def __init__(self, settings: SamplerSettings, serving: Serving) -> None:
        super().__init__(serving.command(settings), settings.seconds)

    def close(self) -> None:
        self.give_up()


@contextmanager
def _as_lost() -> Iterator[None]:
    try:
        yield
    except Gone as cause:
        raise Lost(str(cause)) from None
