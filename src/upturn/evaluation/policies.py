"""Playing held-out tasks with a policy."""

from collections.abc import Sequence
from pathlib import Path

from upturn.engines.policy import Policy
from upturn.envs import build_environment
from upturn.hashing import digest
from upturn.progress import progress
from upturn.recipes import build_recipe
from upturn.records import Group, Task
from upturn.rollout.local import local_runner
from upturn.settings import Settings
from upturn.tasks import spread


def evaluation_tasks(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """The same choice for every seed. Tasks with the same input are neighbours, so that they share their prefix."""
    return sorted(spread(tasks, limit, "evaluation"), key=lambda task: (digest(task.input), task.id))


def evaluate(
    settings: Settings, checkpoint: Path | None, tasks: Sequence[Task], assets: Path, *, label: str, blank: bool = False
) -> list[Group]:
    """Episodes of the policy in `checkpoint`, or of the one that training starts from."""
    policy = Policy(settings.model, checkpoint, seed=settings.seed)
    environment = build_environment(settings.env)
    runner = local_runner(policy, environment, assets, settings, build_recipe(settings.rl).agent)
    with progress(f"playing {label}", len(tasks)) as advance:
        groups = runner.collect(
            tasks,
            step="evaluation",
            size=settings.evaluation.samples,
            temperature=settings.evaluation.temperature,
            blank=blank,
            label=label,
            finished=lambda groups: advance(len(groups), ""),
        )
    environment.close()
    return groups
