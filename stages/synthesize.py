"""Read or synthesise the tasks, and store them by split with the files that they refer to."""

from upturn.models import named_model
from upturn.paraphrasing import with_paraphrases
from upturn.project.layout import ASSETS, tasks_file
from upturn.project.stage import Stage
from upturn.recipes import environment_of
from upturn.records import SPLITS
from upturn.store.files import REPORT, remove, write_report
from upturn.store.tables import write_tasks


def run(stage: Stage) -> None:
    settings, assets = stage.settings, stage.output / ASSETS.name
    remove(assets)
    environment = environment_of(settings)
    tasks = environment.tasks(assets)
    if name := settings.synthesis.paraphraser:
        tasks = with_paraphrases(tasks, environment, named_model(name, settings.models), settings.synthesis.paraphrases)
    for split in SPLITS:
        write_tasks(tasks_file(split, stage.output), sorted(tasks.split(split), key=lambda task: task.id))
    write_report(stage.output / REPORT, tasks.report())
