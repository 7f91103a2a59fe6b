"""Demonstrations: episodes that a teacher really plays, be it the environment's script or another model."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from upturn.engines.rendering import Renderer
from upturn.envs import Environment
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.models import ChatModel
from upturn.progress import progress
from upturn.records import Episode, Group, Stop, Task
from upturn.rollout.agents import Agent
from upturn.rollout.play import Arena, Play
from upturn.rollout.runner import require_few_errors
from upturn.rollout.speakers import ChatSpeaker, Script
from upturn.settings import EpisodeSettings
from upturn.tools import run_to_end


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
    teacher: ChatModel | None = None,
) -> tuple[list[Group], Counter[str]]:
    """Successful episodes of the first tasks that give one within the policy's limits, and why others were dropped."""
    arena = Arena(environment, assets, renderer, limits)
    kept: list[Group] = []
    tried: list[Group] = []
    dropped: Counter[str] = Counter()

    async def episode(task: Task) -> Episode:
        own = seed_of(seed, "demonstration", task.id)
        speaker = ChatSpeaker(teacher) if teacher else Script()
        return await Play(arena, task, f"demonstration/{task.id}/0", own, speaker).run(agent)

    async def play_all() -> None:
        waiting = list(tasks)
        with progress("demonstrations", min(count, len(tasks))) as advance:
            while waiting and len(kept) < count:
                size = min(count - len(kept), limits.concurrency)
                wave, waiting = waiting[:size], waiting[size:]
                episodes = await asyncio.gather(*map(episode, wave))
                if teacher:  # Or an endpoint that is down would be asked about every task in turn.
                    tried.extend(Group(task, (played,)) for task, played in zip(wave, episodes, strict=True))
                    require_few_errors(tried, limits.max_error_share)
                for task, played in zip(wave, episodes, strict=True):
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
