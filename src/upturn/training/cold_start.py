"""The policy that RL starts from: the model, fine-tuned on the teacher's demonstrations and the user's logs, if any."""

import logging
import time
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.models import named_model
from upturn.recipes import environment_of, recipe_of
from upturn.records import Group, Task
from upturn.rollout.demonstrations import Classroom
from upturn.settings import Settings
from upturn.tasks import balanced, in_runs, spread
from upturn.training.log_tools import tools_when_needed
from upturn.training.logs import Logs, import_logs
from upturn.training.placed import placed_policy

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColdStart:
    policy: Policy
    demonstrations: list[Group]
    logs: list[Group]  # Apart from the demonstrations, since they are of no task and have no verdict.
    report: dict[str, Any]
    seconds: float = 0.0  # Without loading. It is no part of any result.


def cold_start(
    settings: Settings, tasks: Sequence[Task], assets: Path, work: Path, held_out: Sequence[Task] = ()
) -> ColdStart:
    """Logs that have a question of the `held_out` tasks are dropped. An interrupted run resumes from `work`."""
    policy = placed_policy(settings)
    report: dict[str, Any] = {"demonstrations": 0, "dropped": {}, "steps": []}
    if not settings.sft.demonstrations and not settings.sft.logs:
        return ColdStart(policy, [], [], report)
    from upturn.training.sft import fine_tune  # TRL takes seconds to import.

    started, renderer = time.perf_counter(), policy.renderer(settings.model.actions)
    logs = Logs()
    if settings.sft.logs:
        logs = import_logs(settings, renderer, [*tasks, *held_out], tools_when_needed(settings, tasks[0], assets))
        logger.log(logging.WARNING if logs.dropped or logs.cut else logging.INFO, "%s", logs)
        report["logs"] = logs.report()
    kept, dropped = (
        _demonstrations(settings, renderer, tasks, assets) if settings.sft.demonstrations else ([], Counter())
    )
    with policy.ranks or nullcontext():
        steps = fine_tune(policy, [*kept, *logs.groups], settings.sft, seed=settings.seed, work=work)
    report |= {"demonstrations": len(kept), "dropped": dict(sorted(dropped.items())), "steps": steps}
    return ColdStart(policy, kept, logs.groups, report, time.perf_counter() - started)


def _demonstrations(
    settings: Settings, renderer: Renderer, tasks: Sequence[Task], assets: Path
) -> tuple[list[Group], Counter[str]]:
    environment, recipe = environment_of(settings), recipe_of(settings)
    count, seed = settings.sft.demonstrations, settings.seed
    tasks = spread(tasks, None, seed, "demonstrations")
    tasks = balanced(tasks) if settings.sft.balance_tags else tasks
    if environment.shows_images:  # Questions about one image share its encoding, and differ only where it matters.
        tasks = in_runs(tasks, settings.sft.cluster)
    teacher = named_model(settings.sft.teacher, settings.models) if settings.sft.teacher else None
    room = Classroom(environment, assets, tasks, renderer, recipe.agent, settings.episode, seed, teacher, recipe.roles)
    return recipe.demonstrations(room, count) if recipe.demonstrations else room.demonstrate(count)
