"""Replicas of the local sampler on actors. A request names its weights, so a new actor needs no sync of its own."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

from upturn.cluster.actors import Job, Team
from upturn.cluster.connection import connect
from upturn.engines.affinity import Affinity
from upturn.engines.continuous import ContinuousSampler
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sample, ServerBatching
from upturn.settings import Settings


class RaySampler(ServerBatching):
    def __init__(self, policy: Policy, settings: Settings) -> None:
        self.policy, self.settings = policy, settings
        gpus, most = int(policy.device.type == "cuda"), settings.episode.concurrency
        job = Job("a replica of the sampler", _Replica, lambda _: (self._twin, most), gpus)
        self.team = Team(settings.ray, job, settings.sampler.replicas)
        self._place_of = Affinity(settings.sampler.replicas)
        self._twin: Any = None
        self._stamp: object = None
        self._edition: tuple[int, list[Any]] = 0, []  # In a list, Ray passes the reference and not the weights.

    @contextmanager
    def serving(self) -> Iterator[None]:
        connect(self.settings.ray)
        import ray

        if self._twin is None:
            self._twin = ray.put(self.policy.twin())
        if self._stamp != self.policy.stamp:
            self._edition, self._stamp = (self._edition[0] + 1, [ray.put(self.policy.edition())]), self.policy.stamp
        self.team.ready()  # They start beside the environments' actors.
        yield

    async def sample(self, request: Request) -> Sample:
        return await self.team.ask(
            self._place_of(request.group), "sample", replace(request, watch=None), *self._edition
        )

    def close(self) -> None:
        self.team.close()


class _Replica:
    def __init__(self, twin: Policy, most: int) -> None:
        twin.module.to(twin.device)
        self.sampler, self._open = ContinuousSampler(twin, most), ExitStack()
        self._open.enter_context(self.sampler.serving())
        self._number, self._fetching = 0, asyncio.Lock()

    async def sample(self, request: Request, number: int, edition: list[Any]) -> Sample:
        async with self._fetching:
            if number > self._number:
                self.sampler.switch(await edition[0])
                self._number = number
        return await self.sampler.sample(request)

    def close(self) -> None:
        self._open.close()
