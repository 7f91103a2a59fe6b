"""Environments on actors. Each actor keeps its helper processes from episode to episode, and holds many instances."""

import asyncio
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from upturn.cluster.actors import Actor, Team, cluster_size, user_job
from upturn.envs import Budget, Instance
from upturn.envs.instance import Partner
from upturn.errors import Gone
from upturn.evaluation.sets import set_environments
from upturn.recipes import environment_of
from upturn.records import Message, Task, Verdict
from upturn.rollout.arena import Hosts
from upturn.rollout.trail import Setting
from upturn.settings import Settings
from upturn.tools import BadCall, NotHeard, Observation, Tool, ToolCall


class RayHosts(Hosts):
    def __init__(self, settings: Settings, assets: Path, test_set: str = "") -> None:
        self.retries = settings.ray.retries
        job = user_job("an actor for environments", _Host, settings, lambda actor: (test_set, actor.bring(assets)))
        self.team = Team(settings.ray, job, settings.ray.environments)
        self.load: Counter[Actor] = Counter()  # Open instances.

    @property
    def machines(self) -> int:
        return min(self.team.count, cluster_size(self.team.settings)[0])

    async def available(self) -> None:
        await self.team.available()

    def start(self, task: Task) -> Instance:
        return _RemoteInstance(self, task)

    def close(self) -> None:
        self.team.close()


class _RemoteInstance(Instance):
    """It has no snapshots, which would die with their actor. So a fork replays its calls, on any actor."""

    def __init__(self, hosts: RayHosts, task: Task) -> None:
        self.hosts, self.task, self.key = hosts, task, uuid4().hex
        self.actor: Actor | None = None
        self.is_unanswered = False
        self.setting: Setting

    async def opening(self) -> list[Message]:
        if not (ready := self.hosts.team.ready()):
            raise Gone("no actor for environments is running")
        self.actor = min(ready.values(), key=self.hosts.load.__getitem__)
        self.hosts.load[self.actor] += 1
        self.setting = await self._ask("open", self.task)
        return self.setting.brief

    @property
    def tools(self) -> list[Tool]:
        return self.setting.tools

    @property
    def budget(self) -> Budget:
        return self.setting.budget

    @property
    def partner(self) -> Partner | None:
        return self.setting.partner

    async def call(self, call: ToolCall) -> Observation:
        return await self._ask("use", "call", call)

    async def verdict(self) -> Verdict | None:
        return await self._ask("use", "verdict")

    async def hand_over(self) -> None:
        await self._ask("use", "hand_over")

    async def close(self) -> None:
        if self.actor:
            self.hosts.load -= Counter([self.actor])
            try:
                await self._ask("drop")
            except Gone:  # An episode that has its verdict stands. A deadline may pass before Ray misses a silent node.
                if self.is_unanswered:
                    raise

    async def _ask(self, method: str, *arguments: Any) -> Any:
        assert self.actor
        try:
            return await self.actor.ask(method, self.key, *arguments)
        except asyncio.CancelledError:
            self.is_unanswered = True
            raise


class _Host:
    def __init__(self, settings: Settings, test_set: str, assets: Path) -> None:
        self.environment = set_environments(settings)[test_set] if test_set else environment_of(settings)
        self.environment.check_with_wrappers()
        self.world = self.environment.world(assets)
        self.instances: dict[str, Instance] = {}
        self.working: dict[str, asyncio.Future[Any]] = {}

    async def open(self, key: str, task: Task) -> Setting:
        instance = self.instances[key] = self.world.start(task)
        brief = await self.use(key, "opening")
        # The actor checks the arguments, so the tools travel without the classes that were made for that.
        return Setting(brief, [replace(tool, model=None) for tool in instance.tools], instance.budget, instance.partner)

    async def use(self, key: str, method: str, *arguments: Any) -> Any:
        async def work() -> Any:
            try:
                return await getattr(self.instances[key], method)(*arguments)
            except BadCall as fault:  # A subclass may not survive the journey.
                raise fault if isinstance(fault, NotHeard) else BadCall(str(fault)) from None
            except SystemExit as error:  # Out of a task, it would end the actor's event loop.
                raise RuntimeError(f"the environment raised {error!r}") from None

        self.working[key] = asyncio.ensure_future(work())
        return await self.working[key]

    async def drop(self, key: str) -> None:
        """A call that is still going on has passed its deadline."""
        if (late := self.working.pop(key, None)) and late.cancel():
            await asyncio.wait([late])
        if key in self.instances:
            await self.instances.pop(key).close()

    def close(self) -> None:
        self.environment.close()
