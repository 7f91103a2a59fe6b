"""Plays groups of episodes with a sampler. Training and evaluation both collect through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Batching, Sampler, ServerBatching
from upturn.envs import Environment
from upturn.errors import InputError, UpturnError
from upturn.libraries import Library
from upturn.models import ChatModel
from upturn.records import Group, Stop, Task
from upturn.rollout.agents import Agent
from upturn.rollout.arena import Arena, Purpose
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.play import Speaker
from upturn.rollout.roles import Role
from upturn.rollout.script import Script
from upturn.rollout.speakers import Cast, ChatSpeaker, PolicySpeaker
from upturn.settings import EpisodeSettings
from upturn.tools import run_to_end

if TYPE_CHECKING:
    from upturn.training.context import Context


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

    def collect(
        self,
        tasks: Sequence[Task],
        *,
        step: int | str,
        size: int,
        temperature: float,
        blank: bool = False,
        label: str = "",
        turns: Mapping[str, int] | None = None,
        finished: Callable[[list[Group]], None] = lambda groups: None,
        training: "Context | None" = None,
    ) -> list[Group]:
        """The explorer's groups for each task. Seeds come from (seed, step, task, sample, turn).

        Episodes' ids start with `label`, or else with the step. `turns` has lower limits for some tasks, by their ids.
        Without `training`, the episodes are played as in evaluation.
        """
        purpose: Purpose = "training" if training else "evaluation"
        arena = Arena(self.environment, self.assets, self.renderer, self.limits, purpose, self.library, blank)
        speaker, batching = self._speaker(temperature)
        cast, snapshots = Cast(speaker, self.roles), any("forks" in part.needs for part in self.explorer.members())

        async def explore(task: Task) -> list[Group]:
            named = (str(label or step), (self.seed, step))
            exploration = Exploration(
                task, size, arena, self.agent, cast, batching, *named, turns or {}, snapshots, training
            )
            try:
                return await self.explorer.groups(exploration)
            finally:
                await exploration.close()

        async def waves() -> list[Group]:
            groups: list[Group] = []
            count = -(-len(tasks) // max(1, self.limits.concurrency // size))
            with batching.serving():
                for wave in range(count):
                    chosen = tasks[wave * len(tasks) // count : (wave + 1) * len(tasks) // count]
                    explored = await batching.gather([explore(task) for task in chosen])
                    groups += (done := [group for own in explored for group in own if group.episodes])
                    finished(done)
            return groups

        groups = run_to_end(waves()) if tasks else []
        require_few_errors(groups, self.limits.max_error_share)
        if groups and not any(e.turns or e.stop is not Stop.TOKEN_LIMIT for group in groups for e in group.episodes):
            raise InputError(
                f"episode.max_tokens is {self.limits.max_tokens}, which every opening prompt already fills"
            )
        return groups

    def _speaker(self, temperature: float) -> tuple[Speaker, Batching]:
        if isinstance(self.sampler, ChatModel):
            return ChatSpeaker(self.sampler), ServerBatching()
        if isinstance(self.sampler, Script):
            return self.sampler, ServerBatching()
        return PolicySpeaker(self.sampler, temperature), self.sampler


def require_few_errors(groups: Sequence[Group], share: float) -> None:
    episodes = [episode for group in groups for episode in group.episodes]
    broken = [episode for episode in episodes if episode.stop is Stop.INFRASTRUCTURE_ERROR]
    if len(broken) > share * len(episodes):
        raise UpturnError(
            f"{len(broken)} of {len(episodes)} episodes ended in an infrastructure error, which is more than "
            f"episode.max_error_share ({share:g}) allows. The first: {broken[0].error}"
        )
