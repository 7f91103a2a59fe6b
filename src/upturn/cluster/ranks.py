"""The trainer's ranks as actors, on any nodes."""

import os
import socket
from collections.abc import Sequence
from concurrent.futures import as_completed
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch.distributed import FileStore, TCPStore  # type: ignore[attr-defined]

from upturn.cluster.actors import Actor, Job, dismiss, require_gpus
from upturn.processes import HOST, ON_LOOPBACK
from upturn.settings import RaySettings
from upturn.training.ranks.rank import Rank


class RayCrew:
    def __init__(self, settings: RaySettings, count: int, device: str) -> None:
        job = Job(
            "a rank of the trainer", _RayRank, lambda _: (), int(device == "cuda"), one_thread=True, is_spread=False
        )
        require_gpus(settings, job, count)
        self._folder = TemporaryDirectory(prefix="upturn-")
        self.actors = [Actor(settings, job) for _ in range(count)]
        try:
            for actor in self.actors:
                actor.wait(settings.seconds)
            # A store on a socket asks the name server about its peers, which one machine has no need of.
            address = f"{self._folder.name}/store" if settings.address == "local" else self.actors[0].call("listen")
            self.call("meet", [(address, place, count, device) for place in range(count)])
        except BaseException:
            self.close()
            raise

    def call(self, method: str, arguments: Sequence[tuple[Any, ...]]) -> list[Any]:
        calls = {actor.submit(method, *own): actor for actor, own in zip(self.actors, arguments, strict=True)}
        try:  # One that fails may leave the others in a collective for good.
            results = {future: calls[future].result(future) for future in as_completed(calls)}
        except Exception:
            for actor in self.actors:
                actor.kill()
            raise
        return [results[future] for future in calls]

    def close(self) -> None:
        dismiss(self.actors)


class _RayRank(Rank):
    def listen(self) -> tuple[str, int]:
        """On the cluster's own network. Left to itself, PyTorch would listen on every interface."""
        import ray

        self._door = socket.create_server((ray.util.get_node_ip_address(), 0))
        return self._door.getsockname()[:2]

    def meet(self, address: str | tuple[str, int], place: int, count: int, device: str) -> None:
        os.environ.update(ON_LOOPBACK if isinstance(address, str) or address[0] == HOST else {})
        store: Any
        if isinstance(address, str):
            store = FileStore(address, count)
        else:
            door = None if place else self._door.detach()
            store = TCPStore(*address, count, is_master=not place, master_listen_fd=door)
        self.join(store, place, count, torch.device(device, 0) if device == "cuda" else torch.device(device))
