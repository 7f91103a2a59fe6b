"""Play the same held-out tasks with the starting model, the cold start and the final policy."""

from upturn.evaluation.policies import evaluate, evaluation_tasks
from upturn.evaluation.results import results
from upturn.project.layout import ASSETS, METRICS, SFT, policy_after, tasks_file
from upturn.project.plots import write_plots
from upturn.project.stage import Stage
from upturn.store.files import replacing, write_report
from upturn.store.tables import read_groups, read_tasks, write_groups


def run(stage: Stage) -> None:
    settings, rounds = stage.settings, len(stage.settings.rounds)
    tasks = evaluation_tasks(read_tasks(tasks_file(settings.evaluation.split)), settings.evaluation.tasks)
    checkpoints = {"base": None, "sft": SFT, "rl": policy_after(rounds)}
    if settings.evaluation.blank_observations:
        checkpoints["rl_blanked"] = checkpoints["rl"]

    for name, checkpoint in checkpoints.items():
        if not (stage.output / name).exists():
            groups = evaluate(settings, checkpoint, tasks, ASSETS, label=name, blank=name == "rl_blanked")
            with replacing(stage.output / name) as draft:
                write_groups(draft, groups)

    metrics = results({name: read_groups(stage.output / name) for name in checkpoints})
    write_plots(stage.output / "plots", metrics, rounds)
    write_report(METRICS, {"split": settings.evaluation.split, **metrics})
