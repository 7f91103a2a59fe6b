"""Play the same held-out tasks with the starting model, the cold start, the final policy and any baselines."""

from upturn.evaluation.choosing import evaluation_tasks
from upturn.evaluation.exam import Exam
from upturn.evaluation.results import BLANKED
from upturn.project.layout import ASSETS, SFT, TASKS, final_policy, policy_after, tasks_file
from upturn.project.plots import write_plots
from upturn.project.stage import Stage
from upturn.store.course import describe_training
from upturn.store.files import REPORT, write_report
from upturn.store.tables import read_tasks


def run(stage: Stage) -> None:
    settings, rounds = stage.settings, len(stage.settings.rounds)
    tasks = evaluation_tasks(read_tasks(tasks_file(settings.evaluation.split)), settings.evaluation.tasks)
    players = {"base": None, "sft": SFT, "rl": final_policy(rounds)}
    if settings.evaluation.blank_observations:
        players[BLANKED] = players["rl"]

    kept = {"base": stage.kept_evaluation(TASKS), "sft": stage.kept_evaluation(TASKS, SFT)}
    exam = Exam(settings, players, stage.output, stage.scratch, kept)
    metrics = exam.held(tasks, ASSETS, read_tasks(tasks_file("train")))
    write_plots(stage.output / "plots", metrics, rounds)
    training = describe_training(policy_after(rounds))
    write_report(stage.output / REPORT, {"split": settings.evaluation.split, **metrics, "training": training})
