"""Recipes side by side: one cold start, the same number of steps, the same validation tasks.

    python -m benchmarks.methods runs/sql grpo gigpo turn_ppo --steps 14 --seeds 0 1 2 -S evaluation.tasks=200

The folder keeps the cold start and each finished run, so the command can be stopped, repeated with more recipes, or run
twice at once with different ones. `RECIPE,KEY=VALUE` changes a param for that recipe alone. `--record` first stores
as many episodes of the cold start as a run would play, in the folder's `recorded`, for `rl.explorer.source`.
"""

import argparse
import json
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.evaluation.choosing import evaluation_tasks
from upturn.evaluation.policies import evaluate
from upturn.evaluation.results import compare, outcomes_of, success_of
from upturn.loop import Loop
from upturn.project.locks import locked
from upturn.project.params import parse_changes
from upturn.project.scaffold import preset_settings
from upturn.recipes import environment_of
from upturn.store.files import read_report, replacing, write_report
from upturn.store.tables import read_tasks, write_groups, write_tasks
from upturn.training.checkpoints import save_checkpoint
from upturn.training.cold_start import cold_start


def settings_of(changes):
    return preset_settings("cpu", changes)


def validate(settings, folder, checkpoint):
    tasks = evaluation_tasks(read_tasks(folder / "validation.parquet"), settings.evaluation.tasks)
    return outcomes_of(evaluate(settings, checkpoint, tasks, folder / "assets", label="validation"))


def shared_start(folder, changes):
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / "lock", None):
        if not (folder / "sft.json").exists():
            settings = settings_of(changes)
            found = environment_of(settings).tasks(folder / "assets")
            for split in ("train", "validation"):
                write_tasks(folder / f"{split}.parquet", found.split(split))
            cold = cold_start(settings, found.split("train"), folder / "assets", folder / "work")
            save_checkpoint(folder / "sft", cold.policy)
            write_report(
                folder / "sft.json", {"changes": changes, "outcomes": validate(settings, folder, folder / "sft")}
            )
    if (start := read_report(folder / "sft.json"))["changes"] != changes:
        sys.exit(f"{folder} was made with {start['changes']}")
    return start["outcomes"]


def record(folder, changes, steps):
    settings = settings_of(changes | {"rl.recipe": "grpo"})
    loop = Loop(settings, read_tasks(folder / "train.parquet"), folder / "assets", folder / "sft")
    for loop.policy.version in range(steps):
        if not (place := folder / "recorded" / str(loop.step)).exists():
            with replacing(place) as draft:
                write_groups(draft, loop.collect())
    loop.runner.environment.close()


def train(folder, changes, entry, seed, steps):
    if (file := folder / f"{entry.replace('/', '_')[-200:]}-{steps}-{seed}.json").exists():
        return read_report(file)
    recipe, *own = re.split(r",(?=[\w.]+=)", entry)
    settings = settings_of(changes | {"rl.recipe": recipe, "rl.decay_steps": steps, "seed": seed} | parse_changes(own))
    loop = Loop(settings, read_tasks(folder / "train.parquet"), folder / "assets", folder / "sft")
    started, history, episodes = time.monotonic(), [], 0
    for _ in range(steps):
        groups = loop.collect()
        step = loop.update(groups, loop.score(groups))
        history.append(step.metrics)
        episodes += sum(len(group.episodes) for group in step.groups)
        success = step.metrics.get("success", 0.0)
        print(f"{recipe} {seed}: step {loop.step}, success {success:.2f}", file=sys.stderr, flush=True)
    seconds = round(time.monotonic() - started)
    loop.runner.environment.close()
    with TemporaryDirectory() as scratch:
        loop.save(Path(scratch))
        outcomes = validate(settings, folder, Path(scratch))
    write_report(file, run := {"outcomes": outcomes, "episodes": episodes, "seconds": seconds, "steps": history})
    return run


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipes", nargs="*")
    parser.add_argument("--env", default="sql")
    parser.add_argument("--steps", type=int, default=14)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    changes = {"env.name": given.env} | parse_changes(given.changes)
    start = shared_start(given.folder, changes)
    if given.record:
        record(given.folder, changes, given.steps)
    rows = [{"recipe": "cold start", **success_of(start)}]
    for seed in given.seeds:
        for entry in given.recipes:
            run = train(given.folder, changes, entry, seed, given.steps)
            cost = {key: run[key] for key in ("episodes", "seconds")}
            gain = compare(run["outcomes"], start)
            rows.append({"recipe": entry, "seed": seed, **success_of(run["outcomes"]), "gain": gain, **cost})
    print(json.dumps(rows) if given.json else "\n".join(map(described, rows)))


def described(row):
    text = f"{row['recipe']:<24}{row['success']:6.1%}"
    if gain := row.get("gain"):
        text += f"  {gain['delta']:+.1%} ({gain['low']:.1%} to {gain['high']:.1%})"
        text += f"  seed {row['seed']}, {row['episodes']} episodes, {row['seconds']} s"
    return text


if __name__ == "__main__":
    main()
