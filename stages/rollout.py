"""Play the episodes of a round's first step."""

from upturn.loop import Loop
from upturn.project.layout import ASSETS, tasks_file
from upturn.project.stage import Stage
from upturn.store.tables import read_tasks, write_groups


def run(stage: Stage) -> None:
    loop = Loop(stage.settings, read_tasks(tasks_file("train")), ASSETS, stage.start)
    write_groups(stage.output, loop.collect())
