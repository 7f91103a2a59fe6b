"""Demonstrations: episodes that a teacher really plays, be it the environment's script or another model."""

import asyncio
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from upturn.engines.rendering import Renderer
from upturn.envs import Environment
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.models import ChatModel
from upturn.progress import progress
from upturn.records import Episode, Group, Stop, Task
from upturn.rollout.agents import Agent
from upturn.rollout.arena import Arena
from upturn.rollout.endings import Endings
from upturn.rollout.play import Play, Speaker
from upturn.rollout.roles import Role
from upturn.rollout.script import Script
from upturn.rollout.speakers import Cast, ChatSpeaker
from upturn.settings import EpisodeSettings
from upturn.threads import run_to_end


@dataclass(frozen=True)
class Classroom:
    environment: Environment
    assets: Path
    tasks: Sequence[Task]
    renderer: Renderer
    agent: Agent
    limits: EpisodeSettings
    seed: int = 0
    teacher: ChatModel | None = None  # None: the environment's script.
    roles: Mapping[str, Role] = field(default_factory=dict)

    @cached_property
    def arena(self) -> Arena:
        return Arena(self.environment, self.assets, self.renderer, self.limits, "demonstration")

    def demonstrate(self, count: int, speaker: Speaker | None = None) -> tuple[list[Group], Counter[str]]:
        """Successful episodes of the first tasks that give one within the limits, and why others were dropped."""
        cast = Cast(speaker or (ChatSpeaker(self.teacher) if self.teacher else Script()), self.roles)
        kept: list[Group] = []
        dropped: Counter[str] = Counter()
        endings = Endings()

        async def episode(task: Task) -> Episode:
            own = seed_of(self.seed, "demonstration", task.id)
            return await Play(self.arena, task, f"demonstration/{task.id}/0", own, cast).run(self.agent)

        async def play_all() -> None:
            waiting = list(self.tasks)
            with progress("demonstrations", min(count, len(waiting))) as advance:
                while waiting and len(kept) < count:
                    size = min(count - len(kept), self.limits.concurrency)
                    wave, waiting = waiting[:size], waiting[size:]
                    episodes = await asyncio.gather(*map(episode, wave))
                    groups = [Group(task, (played,)) for task, played in zip(wave, episodes, strict=True)]
                    if self.teacher:  # Or an endpoint that is down would be asked about every task in turn.
                        endings.add(groups).require_few_errors(self.limits.max_error_share)
                    for group, played in zip(groups, episodes, strict=True):
                        if played.stop is Stop.DONE and played.outcome == "success":
                            kept.append(group)
                            advance(1, "")
                        else:
                            dropped["wrong" if played.stop is Stop.DONE else played.stop.value] += 1

        try:
            run_to_end(play_all())
        finally:
            self.environment.close()
        if not kept:
            reasons = ", ".join(f"{number} {reason}" for reason, number in dropped.items())
            raise InputError(
                f"sft: there is no token to train on, as every demonstration was dropped ({reasons}); "
                "see episode.max_turns, episode.max_reply_tokens and episode.max_tokens"
            )
        return kept, dropped
