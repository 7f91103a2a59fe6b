"""Read or synthesise the tasks, and store them by split with the files that they refer to."""

from upturn.project.layout import ASSETS, tasks_file
from upturn.project.stage import Stage
from upturn.recipes import environment_of
from upturn.records import SPLITS
from upturn.store.files import REPORT, remove, write_report
from upturn.store.tables import write_tasks
from upturn.synthesis import make_tasks


def run(stage: Stage) -> None:
    settings, assets = stage.settings, stage.output / ASSETS.name
    remove(assets)
    tasks = make_tasks(settings, environment_of(settings), assets)
    tasks.require_all_splits("env")
    for split in SPLITS:
        write_tasks(tasks_file(split, stage.output), sorted(tasks.split(split), key=lambda task: task.id))
    write_report(stage.output / REPORT, tasks.report())
