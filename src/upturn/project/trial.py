"""Makes the tasks and plays a few, before any stage runs. No weights are loaded, and no other model is called."""

import asyncio
import logging
import time
from pathlib import Path
from typing import Any

from upturn.envs import Environment, World
from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract, failure_on, passes_by_doing_nothing
from upturn.errors import InputError, UpturnError
from upturn.evaluation.sets import set_environments, unseen_tasks
from upturn.models import ChatModel
from upturn.project.params import blaming_params
from upturn.recipes import environment_of, recipe_of, recipes_of
from upturn.records import Task
from upturn.rollout.agents.both_seats import NO_PARTNER
from upturn.settings import Settings
from upturn.tasks import TaskSet, is_reserved, spread
from upturn.threads import run_to_end

logger = logging.getLogger(__name__)
CONTRACT_TASKS = 2
IDLE_TASKS = 12
MOST_IDLE_TASKS, IDLE_SECONDS = 2000, 5.0  # More imported tasks are tried, while the time lasts.
CALLS_ALLOWED = 10  # Each test of one task may take this many times `episode.tool_seconds`.


def splittable_tasks(settings: Settings, assets: Path) -> TaskSet:
    """Without `synthesis.steps`, which may have to make all the tasks."""
    environment = environment_of(settings)
    try:
        found = environment.tasks(assets)
    finally:
        environment.close()
    if found.tasks or not settings.synthesis.steps:
        found.require_all_splits(settings.env.get("questions") or settings.env.get("source") or "env")
    return found


def trial(settings: Settings, folder: Path, *, scripted: bool) -> dict[str, Any]:
    """A report on the tasks. With `scripted`, the teacher's demonstrations must fit the episode's limits."""
    (assets := folder / "assets").mkdir()
    found, environment = splittable_tasks(settings, assets), environment_of(settings)
    for name, other in set_environments(settings).items():
        unseen_tasks(settings, name, other, folder / "sets" / name, found.split("train"))
    reserved = [task for task in found.tasks if is_reserved(task)]
    report = found.report() | {
        "reserved": {"tasks": len(reserved), "tags": sorted({t for r in reserved for t in r.tags})}
    }
    if playable := bool(found.tasks) and _can_be_played_here(environment):
        try:
            report |= run_to_end(_contract(environment.world(assets), found, settings.episode.tool_seconds))
            if "partner" in recipe_of(settings).agent.needs:
                run_to_end(_require_partner(environment.world(assets), found.tasks[0]))
        finally:
            environment.close()
        if environment.has_own_loop:
            _try_program(settings, environment, found.split("train")[0], assets)
        if scripted:
            _try_teacher(settings, environment, found.split("train"), assets)
    with blaming_params():
        for recipe in recipes_of(settings) if found.tasks else ():
            for member in (member for _, part in recipe.parts() for member in part.members()):
                member.try_on(settings, recipe, found.tasks)
    if settings.sft.logs:
        report["logs"] = _try_logs(settings, found.tasks, assets if playable else None)
    return report


def _can_be_played_here(environment: Environment) -> bool:
    try:
        environment.check_with_wrappers()
    except InputError:  # `check` has let this pass because the stages run on work pools.
        return False
    return not any(isinstance(part, ChatModel) for part in environment.members())


async def _contract(world: World, found: TaskSet, tool_seconds: float) -> dict[str, Any]:
    tasks, imported = spread(found.tasks, MOST_IDLE_TASKS, "contract"), bool(found.files)
    # Each member of a mixture is tested, however few of the tasks are its own.
    samples = list(
        {name: task for task in found.tasks for name in task.tags if name in world.environment.shares}.values()
    )
    tasks, tested = [*samples, *(task for task in tasks if task not in samples)], max(CONTRACT_TASKS, len(samples))
    idle: list[Task] = []
    tried, started = 0, time.monotonic()
    for task in tasks:
        if tried >= max(IDLE_TASKS, tested) and (not imported or time.monotonic() - started > IDLE_SECONDS):
            break
        try:
            async with asyncio.timeout(CALLS_ALLOWED * tool_seconds) as deadline:
                await check_contract(world, [task] if tried < tested else [])
                if "idleness" not in world.environment.waive and await passes_by_doing_nothing(world, task):
                    idle.append(task)
        except UpturnError:
            raise
        except Exception as error:
            if deadline.expired():
                raise InputError(f"env gives no answer on the task {task.question!r:.80}") from None
            raise failure_on(task, error) from None
        tried += 1
    if len(idle) > (tried / 2 if imported else 0):  # People's tasks may include some whose answer is to do nothing.
        raise InputError(
            f"env: doing nothing, or a call with blank arguments, passes {len(idle)} of {tried} tasks, such as "
            f"{idle[0].question!r:.80}. Training would reward that. If it is meant, add idleness to env.waive"
        )
    return {} if "idleness" in world.environment.waive else {"idle": {"passed": len(idle), "tried": tried}}


async def _require_partner(world: World, task: Task) -> None:
    async with Attempt(world, task) as attempt:
        if attempt.instance.partner is None:
            raise InputError(NO_PARTNER)


def _try_teacher(settings: Settings, environment: Environment, tasks: list[Task], assets: Path) -> None:
    from upturn.engines.policy import load_renderer
    from upturn.rollout.demonstrations import Classroom

    renderer = load_renderer(settings.model)
    agent = recipe_of(settings).agent
    with blaming_params():
        Classroom(environment, assets, tasks, renderer, agent, settings.episode).demonstrate(1)


def _try_program(settings: Settings, environment: Environment, task: Task, assets: Path) -> None:
    """It must get as far as a reply. It may well crash on a meaningless one, so that only warns."""
    from upturn.engines.policy import load_renderer
    from upturn.engines.sampler import Sample
    from upturn.rollout.arena import Arena
    from upturn.rollout.hosting import GREEDY
    from upturn.rollout.play import Play
    from upturn.rollout.script import Script
    from upturn.rollout.speakers import Dictated

    renderer = load_renderer(settings.model)
    arena = Arena(environment, assets, renderer, settings.episode, "training")
    speaker = Dictated(Script(), [Sample(renderer.write("?"))])
    episode = run_to_end(Play(arena, task, "trial", 0, speaker).run(recipe_of(settings).agent))
    if not episode.turns or GREEDY in (episode.error or ""):
        cause = episode.error or f"its first prompt is over episode.max_tokens ({settings.episode.max_tokens})"
        raise InputError(f"env fails on the task {task.question!r:.80}: {cause}")
    if episode.error:
        remedy = "If a bad reply is the cause, name the error in env.failures."
        logger.warning('Given the reply "?", the episode is an infrastructure error: %s\n%s', episode.error, remedy)


def _try_logs(settings: Settings, tasks: list[Task], assets: Path | None) -> str:
    """What the cold start will keep of them. Without `assets`, the environment is not asked for its tools."""
    from upturn.engines.policy import load_renderer
    from upturn.training.log_tools import tools_when_needed
    from upturn.training.logs import import_logs

    renderer = load_renderer(settings.model)
    return str(
        import_logs(settings, renderer, tasks, tools_when_needed(settings, tasks[0], assets) if assets else tuple)
    )
