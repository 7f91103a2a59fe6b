"""Playing held-out tasks with a policy, or with another model for comparison."""

from collections.abc import Sequence
from pathlib import Path

from upturn.engines.policy import Policy, load_tokenizer
from upturn.engines.rendering import Renderer
from upturn.models import ChatModel
from upturn.progress import progress
from upturn.recipes import build_recipe, environment_of
from upturn.records import Group, Task
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.policies import policy_runner
from upturn.rollout.runner import Runner
from upturn.settings import Settings


def evaluate(
    settings: Settings,
    player: Path | ChatModel | None,
    tasks: Sequence[Task],
    assets: Path,
    *,
    label: str,
    blank: bool = False,
    work: Path | None = None,
) -> list[Group]:
    """Episodes of a checkpoint's policy, of a named model, or with None, of the policy that training starts from."""
    environment = environment_of(settings)
    agent = build_recipe(settings.rl, settings.models).agent
    if isinstance(player, ChatModel):
        renderer = Renderer(load_tokenizer(settings.model), settings.model.actions)
        runner = Runner(environment, assets, renderer, player, agent, Independent(), settings.episode, settings.seed)
    else:
        policy = Policy(settings.model, player, seed=settings.seed)
        runner = policy_runner(policy, environment, assets, settings, agent, work=work)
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
