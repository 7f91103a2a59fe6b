"""Demonstrations: episodes that an environment's scripted teacher really plays."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from random import Random

from upturn.engines.rendering import Renderer
from upturn.envs import Environment, Teacher
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.progress import progress
from upturn.records import Episode, Group, Ids, Stop, Task
from upturn.rollout.agents import Agent
from upturn.rollout.play import Arena, EnvironmentFailure, Play, Reply
from upturn.rollout.runner import run_to_end
from upturn.settings import EpisodeSettings
from upturn.tools import Observation


class ScriptedSpeaker:
    temperature = 1.0

    def __init__(self, teacher: Teacher, renderer: Renderer) -> None:
        self.teacher, self.renderer = teacher, renderer

    async def __call__(self, prompt: Ids, max_tokens: int, seed: int, last: Observation | None) -> Reply:
        try:
            call = self.teacher.send(last) if last else next(self.teacher)
        except StopIteration:
            raise EnvironmentFailure("the teacher stopped before the episode was over") from None
        return self.renderer.write(call)[:max_tokens], None, None


def demonstrate(
    environment: Environment,
    assets: Path,
    tasks: Sequence[Task],
    renderer: Renderer,
    agent: Agent,
    limits: EpisodeSettings,
    *,
    count: int,
    seed: int,
) -> tuple[list[Group], Counter[str]]:
    """Successful episodes of the first tasks that give one within the policy's limits, and why others were dropped."""
    arena = Arena(environment, assets, renderer, limits)
    kept: list[Group] = []
    dropped: Counter[str] = Counter()

    async def episode(task: Task) -> Episode:
        own = seed_of(seed, "demonstration", task.id)
        speaker = ScriptedSpeaker(environment.teacher(task, assets, Random(own)), renderer)
        return await Play(arena, task, f"demonstration/{task.id}/0", own, speaker).run(agent)

    async def play_all() -> None:
        waiting = list(tasks)
        with progress("demonstrations", min(count, len(tasks))) as advance:
            while waiting and len(kept) < count:
                size = min(count - len(kept), limits.concurrency)
                wave, waiting = waiting[:size], waiting[size:]
                for task, played in zip(wave, await asyncio.gather(*map(episode, wave)), strict=True):
                    if played.stop is Stop.DONE and played.verdict and played.verdict.success:
                        kept.append(Group(task, (played,)))
                        advance(1, "")
                    else:
                        dropped["wrong" if played.stop is Stop.DONE else played.stop.value] += 1

    try:
        run_to_end(play_all())
    finally:
        environment.close()
    if not kept:
        reasons = ", ".join(f"{number} {reason}" for reason, number in dropped.items())
        raise InputError(
            f"sft: there is no token to train on, as every demonstration was dropped ({reasons}); "
            "see episode.max_turns, episode.max_reply_tokens and episode.max_tokens"
        )
    return kept, dropped
