"""The cold start: fine-tune on episodes that the environment's teacher plays, and on the user's logs."""

from upturn.project.layout import ASSETS, tasks_file
from upturn.project.stage import Stage
from upturn.store.files import REPORT, write_report
from upturn.store.tables import read_tasks, write_groups
from upturn.training.checkpoints import save_checkpoint
from upturn.training.cold_start import cold_start


def run(stage: Stage) -> None:
    held_out = [task for split in ("validation", "test") for task in read_tasks(tasks_file(split))]
    result = cold_start(stage.settings, read_tasks(tasks_file("train")), ASSETS, stage.scratch / "trainer", held_out)
    write_groups(stage.output / "demonstrations", result.demonstrations)
    if result.logs:
        write_groups(stage.output / "logs", result.logs)
    stage.note_seconds(0, {"sft": result.seconds})
    write_report(stage.output / REPORT, result.report)
    save_checkpoint(stage.output, result.policy)
