"""Play the same held-out tasks with the starting model, the cold start, the final policy and any baselines."""

from pathlib import Path

from upturn.evaluation.choosing import evaluation_tasks
from upturn.evaluation.policies import evaluate
from upturn.evaluation.results import BASELINE, results
from upturn.models import ChatModel, named_model
from upturn.project.layout import ASSETS, SFT, final_policy, policy_after, tasks_file
from upturn.project.plots import write_plots
from upturn.project.stage import Stage
from upturn.store.course import describe_training
from upturn.store.files import REPORT, replacing, write_report
from upturn.store.tables import read_groups, read_tasks, write_groups


def run(stage: Stage) -> None:
    settings, rounds = stage.settings, len(stage.settings.rounds)
    tasks = evaluation_tasks(read_tasks(tasks_file(settings.evaluation.split)), settings.evaluation.tasks)
    players: dict[str, Path | ChatModel | None] = {"base": None, "sft": SFT, "rl": final_policy(rounds)}
    if settings.evaluation.blank_observations:
        players["rl_blanked"] = players["rl"]
    players |= {BASELINE + name: named_model(name, settings.models) for name in settings.evaluation.baselines}

    for name, player in players.items():
        if not (stage.output / name).exists():
            blank = name == "rl_blanked"
            groups = evaluate(settings, player, tasks, ASSETS, label=name, blank=blank, work=stage.scratch)
            with replacing(stage.output / name) as draft:
                write_groups(draft, groups)

    metrics = results({name: read_groups(stage.output / name) for name in players})
    write_plots(stage.output / "plots", metrics, rounds)
    training = describe_training(policy_after(rounds))
    write_report(stage.output / REPORT, {"split": settings.evaluation.split, **metrics, "training": training})
