"""Play the episodes of a round's first step."""

from contextlib import closing, suppress

from upturn.errors import Diverged
from upturn.loop import Loop
from upturn.project.layout import ASSETS, SFT, tasks_file
from upturn.project.stage import Stage
from upturn.recipes.files import staleness_of
from upturn.store.course import Course
from upturn.store.files import REPORT, write_report
from upturn.store.tables import read_tasks, write_groups


def run(stage: Stage) -> None:
    groups, phase = [], 0
    # An asynchronous round has no such step: its episodes are all played beside its updates.
    if not Course.read(stage.start).stopped and not staleness_of(stage.settings.rl):
        held_out = [task for split in ("validation", "test") for task in read_tasks(tasks_file(split))]
        loop = Loop(stage.settings, read_tasks(tasks_file("train")), ASSETS, stage.start, SFT, stage.scratch, held_out)
        with closing(loop), suppress(Diverged):  # The update meets it again, and has the means to fall back.
            groups = loop.collect()
        stage.note_seconds(loop.step + 1, loop.take_seconds())
        phase = loop.phase
    write_groups(stage.output, groups)
    write_report(stage.output / REPORT, {"phase": phase})
