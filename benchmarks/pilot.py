"""A preset's cold start, RL and evaluation in one process, without DVC, Prefect or MLflow. It is for tuning.

    python -m benchmarks.pilot --env search -S rl.steps_per_round=4 -S rounds=1

It plays validation tasks, so that tuning never sees the test tasks.
"""

import argparse
import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.cli.output import describe_episode
from upturn.evaluation.choosing import evaluation_tasks
from upturn.evaluation.policies import evaluate
from upturn.evaluation.results import results
from upturn.loop import Loop
from upturn.project.params import parse_changes
from upturn.project.scaffold import preset_settings
from upturn.recipes import environment_of
from upturn.training.checkpoints import save_checkpoint
from upturn.training.cold_start import cold_start


def pilot(settings, folder, steps, shown):
    started, assets, played = time.monotonic(), folder / "assets", {}

    def say(text):
        print(f"{time.monotonic() - started:5.0f} s  {text}", file=sys.stderr, flush=True)

    def play(name):
        groups = played[name] = evaluate(settings, folder / name, held_out, assets, label=name)
        summary = results({name: groups})[name]
        say(f"{name}: {summary['success']:.1%} " + str({t: round(v["success"], 2) for t, v in summary["tags"].items()}))
        for group in [group for group in groups if group.episodes[0].outcome != "success"][:shown]:
            print(describe_episode(group.task, group.episodes[0]), file=sys.stderr)

    found = environment_of(settings).tasks(assets)
    training, held_out = found.split("train"), evaluation_tasks(found.split("validation"), settings.evaluation.tasks)
    say(found.report()["tasks"])
    cold = cold_start(settings, training, assets, folder / "work")
    save_checkpoint(folder / "sft", cold.policy)
    say(f"{cold.report['demonstrations']} demonstrations; dropped {cold.report['dropped']}")
    play("sft")
    if steps:
        loop = Loop(settings, training, assets, folder / "sft")
        for _ in range(steps):
            groups = loop.collect()
            figures = loop.update(groups, loop.score(groups)).metrics
            say({key: round(figures[key], 2) for key in ("step", "success", "turns", "informative_share", "entropy")})
        loop.save(folder / "rl")
        loop.runner.environment.close()
        play("rl")
    return {"seconds": round(time.monotonic() - started), **results(played)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--env", default="sql")
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--steps", type=int, help="of RL; 0 stops after the cold start")
    parser.add_argument("--show", type=int, default=0, help="failed episodes to print")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    settings = preset_settings(given.preset, {"env.name": given.env} | parse_changes(given.changes))
    steps = len(settings.rounds) * settings.rl.steps_per_round if given.steps is None else given.steps
    with TemporaryDirectory() as folder:
        figures = pilot(settings, Path(folder), steps, given.show)
    print(json.dumps(figures if given.json else figures.get("rl_vs_sft", figures["sft"]["success"])))


if __name__ == "__main__":
    main()
