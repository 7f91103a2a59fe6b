"""The policy that RL starts from: the model, fine-tuned on the teacher's demonstrations if there are to be any."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.engines.policy import Policy
from upturn.engines.rendering import Renderer
from upturn.models import named_model
from upturn.recipes import build_recipe, environment_of
from upturn.records import Group, Task
from upturn.rollout.demonstrations import demonstrate
from upturn.settings import Settings
from upturn.tasks import balanced, spread


@dataclass(frozen=True)
class ColdStart:
    policy: Policy
    demonstrations: list[Group]
    report: dict[str, Any]


def cold_start(settings: Settings, tasks: Sequence[Task], assets: Path, work: Path) -> ColdStart:
    """An interrupted run resumes from `work`."""
    policy = Policy(settings.model, seed=settings.seed)
    if not settings.sft.demonstrations:
        return ColdStart(policy, [], {"demonstrations": 0, "dropped": {}, "steps": []})
    environment, agent = environment_of(settings), build_recipe(settings.rl, settings.models).agent
    renderer = Renderer(policy.tokenizer, settings.model.actions, policy.stop_ids)
    count, seed = settings.sft.demonstrations, settings.seed
    tasks = spread(tasks, None, seed, "demonstrations")
    tasks = balanced(tasks) if settings.sft.balance_tags else tasks
    teacher = named_model(settings.sft.teacher, settings.models) if settings.sft.teacher else None
    kept, dropped = demonstrate(
        environment, assets, tasks, renderer, agent, settings.episode, count=count, seed=seed, teacher=teacher
    )
    from upturn.training.sft import fine_tune  # TRL takes seconds to import.

    steps = fine_tune(policy, kept, settings.sft, seed=seed, work=work)
    report = {"demonstrations": len(kept), "dropped": dict(sorted(dropped.items())), "steps": steps}
    return ColdStart(policy, kept, report)
