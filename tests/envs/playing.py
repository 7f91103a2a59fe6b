"""Playing an environment in tests: by a list of calls, or by a tiny model that is then trained on it."""

import asyncio

import torch

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.loop import Loop
from upturn.settings import Settings
from upturn.tools import ToolCall, speech
from upturn.training.checkpoints import save_checkpoint
from upturn.training.cold_start import cold_start


def played(world, task, *calls):
    """The attempt and its verdict. A call is words, or a tool's name with its arguments."""

    async def play():
        async with Attempt(world, task) as attempt:
            await attempt.replay(speech(call) if isinstance(call, str) else ToolCall(*call) for call in calls)
            return attempt, await attempt.instance.verdict()

    return asyncio.run(play())


def said(world, task, *calls):
    return [seen.text for _, seen in played(world, task, *calls)[0].history]


def assert_trains(env, model, folder, choose=lambda tasks: tasks[:2]):
    """After a cold start on two tasks, the environment's verdict is the only reward, and moves the weights."""
    settings = Settings.read(
        {
            "env": env,
            "model": {"name": str(model), "tuning": "full", "precision": "fp32"},
            "episode": {"max_turns": 3, "max_reply_tokens": 32, "max_error_share": 0.0},
            "sft": {"demonstrations": 2, "epochs": 50, "batch": 2, "optimizer": "adamw", "learning_rate": 0.02},
            "rl": {"tasks_per_step": 2, "group_size": 3, "optimizer": "adamw", "learning_rate": 1e-4}
            | {"recipe": "grpo", "rewards": {"format": None, "turn_cost": None}},
        }
    )
    environment = build_environment(env)
    tasks = choose(environment.tasks(folder / "assets").split("train"))
    environment.close()
    save_checkpoint(folder / "start", cold_start(settings, tasks, folder / "assets", folder / "work").policy)
    loop = Loop(settings, tasks, folder / "assets", folder / "start")
    before = [weight.detach().clone() for weight in loop.policy.weights().values()]
    steps = []
    try:
        for temperature in (1.0, 1.4, 1.8):  # One of them gives a group both outcomes.
            loop.settings = settings.model_copy(
                update={"rl": settings.rl.model_copy(update={"temperature": temperature})}
            )
            steps.append(loop.update(groups := loop.collect(), loop.score(groups)))
    finally:
        loop.runner.environment.close()
    outcomes = [episode.outcome for step in steps for group in step.groups for episode in group.episodes]
    assert set(outcomes) == {"success", "failure"}, outcomes
    assert sum(step.metrics["tokens/trained"] for step in steps) > 0
    assert not all(map(torch.equal, before, loop.policy.weights().values()))
