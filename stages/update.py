"""Train on the round's rollout, then take its other steps with the model kept in memory."""

from upturn.loop import Loop
from upturn.progress import progress
from upturn.project.layout import ASSETS, SFT, tasks_file
from upturn.project.stage import Stage
from upturn.store.checkpoints import Checkpoint
from upturn.store.files import replacing
from upturn.store.steps import write_step
from upturn.store.tables import read_groups, read_scores, read_tasks


def run(stage: Stage) -> None:
    rl, saved = stage.settings.rl, stage.scratch / "checkpoint"
    first = Checkpoint.open(stage.start).step
    last = first + rl.steps_per_round
    loop = Loop(stage.settings, read_tasks(tasks_file("train")), ASSETS, saved if saved.exists() else stage.start, SFT)
    stored = read_scores(stage.of_round("score"))

    with progress(f"update@{stage.round}", rl.steps_per_round, loop.step - first) as advance:
        while loop.step < last:
            if loop.step == first:
                groups, scores = read_groups(stage.of_round("rollout")), stored
            else:
                groups = loop.collect()
                scores = loop.score(groups)
            step = loop.update(groups, scores)
            write_step(stage.output / "steps" / str(loop.step), step, stored)
            if loop.step % rl.checkpoint_every == 0 and loop.step < last:
                with replacing(saved) as draft:
                    loop.save(draft)
            advance(1, f"step {loop.step}: success {step.metrics.get('success', 0):.2f}")
    loop.save(stage.output)
