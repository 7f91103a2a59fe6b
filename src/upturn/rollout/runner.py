"""Plays groups of episodes with a sampler. Training and evaluation both collect through it."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Batching, Sampler, ServerBatching
from upturn.envs import Environment
from upturn.libraries import Library
from upturn.models import ChatModel
from upturn.records import Group, Task
from upturn.rollout.agents import Agent
from upturn.rollout.arena import Arena, Hosts, Purpose
from upturn.rollout.endings import Endings
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.lanes import Lanes
from upturn.rollout.play import Speaker
from upturn.rollout.roles import Role
from upturn.rollout.script import Script
from upturn.rollout.speakers import Cast, ChatSpeaker, PolicySpeaker
from upturn.settings import Blank, EpisodeSettings
from upturn.threads import run_to_end

if TYPE_CHECKING:
    from upturn.training.context import Context

T = TypeVar("T")
Explore = Callable[[Task], Awaitable[list[Group]]]


@dataclass(frozen=True)
class Runner:
    environment: Environment
    assets: Path
    renderer: Renderer
    sampler: Sampler | ChatModel | Script
    agent: Agent
    explorer: Explorer
    limits: EpisodeSettings
    seed: int
    roles: Mapping[str, Role] = field(default_factory=dict)
    library: Library | None = None
    hosts: Hosts | None = None  # None: the environment runs in this process.
    # An asynchronous stream lends its event loop and its limits.
    shared_lanes: Lanes | None = None
    run: Callable[[Coroutine[Any, Any, Any]], Any] = run_to_end

    def collect(
        self,
        tasks: Sequence[Task],
        *,
        step: int | str,
        size: int,
        temperature: float,
        blank: Blank = False,
        label: str = "",
        turns: Mapping[str, int] | None = None,
        finished: Callable[[list[Group]], None] = lambda groups: None,
        training: "Context | None" = None,
        check: bool = True,
    ) -> list[Group]:
        """The explorer's groups for each task. Seeds come from (seed, step, task, sample, turn).

        Episodes' ids start with `label`, or else with the step. `turns` has lower limits for some tasks, by their ids.
        Without `training`, the episodes are played as in evaluation. Without `check`, the caller judges their errors.
        """
        arena = self.arena("training" if training else "evaluation", self.lanes(), blank)
        speaker, batching = self.speaker(temperature)
        options: dict[str, Any] = {"step": step, "size": size, "label": label, "turns": turns, "training": training}
        explore = partial(self.explore, arena=arena, speaker=speaker, batching=batching, **options)

        if self._is_in_lockstep:
            play = partial(_in_waves, tasks, max(1, self.limits.concurrency // size), explore, finished, batching)
        else:
            play = partial(_each_alone, tasks, self.limits.concurrency + self.limits.warm, explore, finished)
        groups = self.served(batching, play) if tasks else []
        return self.checked(groups) if check else groups

    async def explore(
        self,
        task: Task,
        arena: Arena,
        speaker: Speaker,
        batching: Batching,
        *,
        step: int | str,
        size: int,
        label: str = "",
        turns: Mapping[str, int] | None = None,
        training: "Context | None" = None,
    ) -> list[Group]:
        exploration = Exploration(
            task=task,
            size=size,
            arena=arena,
            agent=self.agent,
            speaker=Cast(speaker, self.roles),
            batching=batching,
            label=str(label or step),
            seeds=(self.seed, step),
            turns=turns or {},
            snapshots=any("forks" in part.needs for part in self.explorer.members()),
            training=training,
        )
        try:
            return [group for group in await self.explorer.groups(exploration) if group.episodes]
        finally:
            await exploration.close()

    def checked(self, groups: list[Group]) -> list[Group]:
        (endings := Endings().add(groups)).require_few_errors(self.limits.max_error_share)
        endings.require_room(self.limits.max_tokens)
        return groups

    def lanes(self) -> Lanes:
        if self.shared_lanes:
            return self.shared_lanes
        calls = self.environment.queued_calls
        machines = self.hosts.machines if self.hosts and self.environment.calls_take_cores else 1
        return Lanes(self.limits, calls and calls * machines, in_waves=self._is_in_lockstep)

    def served(self, batching: Batching, work: Callable[[], Awaitable[T]]) -> T:
        """A sync must not hold up other episodes' event loop. In lockstep, PyTorch's modes need the loop's thread."""

        async def inside() -> T:
            with batching.serving() if self._is_in_lockstep else nullcontext():
                return await work()

        with nullcontext() if self._is_in_lockstep else batching.serving():
            return self.run(inside())

    def arena(self, purpose: Purpose, lanes: Lanes, blank: Blank = False) -> Arena:
        return Arena(
            self.environment, self.assets, self.renderer, self.limits, purpose, self.library, blank, self.hosts, lanes
        )

    def speaker(self, temperature: float) -> tuple[Speaker, Batching]:
        if isinstance(self.sampler, ChatModel):
            return ChatSpeaker(self.sampler), ServerBatching()
        if isinstance(self.sampler, Script):
            return self.sampler, ServerBatching()
        return PolicySpeaker(self.sampler, temperature), self.sampler

    def close(self) -> None:
        """End its helper processes and actors. It can be used again afterwards."""
        self.environment.close()
        for held in (self.hosts, self.sampler):
            if isinstance(held, Hosts | ServerBatching):
                held.close()

    @property
    def _is_in_lockstep(self) -> bool:
        return getattr(self.sampler, "is_in_lockstep", False)


async def _in_waves(
    tasks: Sequence[Task], most: int, explore: Explore, finished: Callable[[list[Group]], None], batching: Batching
) -> list[Group]:
    groups: list[Group] = []
    count = -(-len(tasks) // most)
    for wave in range(count):
        chosen = tasks[wave * len(tasks) // count : (wave + 1) * len(tasks) // count]
        done = [group for own in await batching.gather([*map(explore, chosen)]) for group in own]
        groups += done
        finished(done)
    return groups


async def _each_alone(
    tasks: Sequence[Task], most: int, explore: Explore, finished: Callable[[list[Group]], None]
) -> list[Group]:
    """A task begins as soon as another has ended. The lanes limit their episodes."""
    found: list[list[Group]] = [[] for _ in tasks]
    waiting = enumerate(tasks)

    async def work() -> None:
        for place, task in waiting:
            found[place] = await explore(task)
            finished(found[place])

    await asyncio.gather(*(work() for _ in tasks[:most]))
    return [group for own in found for group in own]
