"""Plays groups of episodes with a sampler. Training and evaluation both collect through it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Batching, Sampler, ServerBatching
from upturn.envs import Environment
from upturn.errors import InputError, UpturnError
from upturn.hashing import seed_of
from upturn.models import ChatModel
from upturn.records import Episode, Group, Stop, Task
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Exploration, Explorer
from upturn.rollout.play import Arena, Play, Speaker
from upturn.rollout.speakers import ChatSpeaker, PolicySpeaker, Script
from upturn.settings import EpisodeSettings
from upturn.tools import run_to_end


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
    ) -> list[Group]:
        """A group of `size` episodes for each task. Seeds come from (seed, step, task, sample, turn).

        Episodes' ids start with `label`, or else with the step. `turns` has lower limits for some tasks, by their ids.
        """
        arena = Arena(self.environment, self.assets, self.renderer, self.limits, blank)
        speaker, batching = self._speaker(temperature)

        async def episode(task: Task, sample: int, hint: str) -> Episode:
            name, seed = f"{label or step}/{task.id}/{sample}", seed_of(self.seed, step, task.id, sample)
            return await Play(arena, task, name, seed, speaker, hint, (turns or {}).get(task.id)).run(self.agent)

        async def group(task: Task) -> Group:
            async def play(samples: Sequence[int], hint: str = "") -> list[Episode]:
                return await batching.gather([episode(task, sample, hint) for sample in samples])

            exploration = Exploration(task, size, play, seed_of(self.seed, step, task.id))
            return Group(task, tuple(await self.explorer(exploration)))

        async def waves() -> list[Group]:
            groups: list[Group] = []
            count = -(-len(tasks) // max(1, self.limits.concurrency // size))
            with batching.serving():
                for wave in range(count):
                    chosen = tasks[wave * len(tasks) // count : (wave + 1) * len(tasks) // count]
                    groups += (done := await batching.gather([group(task) for task in chosen]))
                    finished(done)
            return groups

        groups = run_to_end(waves())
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
