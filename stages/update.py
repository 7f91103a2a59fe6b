"""Train on the round's rollout, then take its other steps with the model kept in memory."""

from contextlib import closing

from upturn.loop import Loop, Step
from upturn.progress import progress
from upturn.project.layout import ASSETS, SFT, tasks_file
from upturn.project.stage import Stage
from upturn.store.checkpoints import Checkpoint, newest_in, save_newest
from upturn.store.credit import read_scores
from upturn.store.files import remove
from upturn.store.steps import write_step
from upturn.store.tables import read_groups, read_tasks
from upturn.training.monitor import Monitor


def run(stage: Stage) -> None:
    rl, checkpoint = stage.settings.rl, newest_in(stage.scratch) or stage.start
    first = Checkpoint.open(stage.start).step
    last = first + rl.steps_per_round
    held_out = [task for split in ("validation", "test") for task in read_tasks(tasks_file(split))]
    loop = Loop(stage.settings, read_tasks(tasks_file("train")), ASSETS, checkpoint, SFT, stage.scratch, held_out)
    monitor = Monitor(loop, read_tasks(tasks_file("validation")), checkpoint, stage.scratch)
    stored = read_scores(stage.of_round("score"))
    for later in range(loop.step + 1, last + 1):  # Left by an attempt that got further than its last checkpoint.
        remove(stage.output / "steps" / str(later))

    def take_step() -> Step:
        if loop.step == first and stored:
            return loop.update(read_groups(stage.of_round("rollout")), stored)
        groups = loop.collect()
        return loop.update(groups, loop.score(groups))

    with closing(loop), progress(f"update@{stage.round}", rl.steps_per_round, loop.step - first) as advance:
        while loop.step < last and not monitor.stopped and (step := monitor.step(take_step)):
            write_step(stage.output / "steps" / str(loop.step), step, stored)
            stage.note_seconds(loop.step, loop.take_seconds())
            if loop.step % rl.checkpoint_every == 0 and loop.step < last:
                save_newest(stage.scratch, loop.step, monitor.save)
            success = f": success {step.metrics['success']:.2f}" if "success" in step.metrics else ""
            spent = f", {min(loop.spent, 1):.0%} of the tokens" if rl.sampled_tokens else ""
            advance(1, f"step {loop.step}{success}{spent}")
        monitor.save(stage.output)
