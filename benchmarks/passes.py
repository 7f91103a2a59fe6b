"""The arithmetic of the trainer's passes, as a share of the rate at which this machine multiplies matrices.

    python -m benchmarks.passes PROJECT

Only the linear layers count, and only for distinct tokens. The time is all of packing, forwards, loss and backwards.
"""

import argparse
import json
import os
from contextlib import closing
from pathlib import Path

from benchmarks.rates import matmul_rate, synchronised_clock, training_operations
from benchmarks.trl_baseline import play
from upturn.credit import any_advantage, credited_episodes
from upturn.loop import Loop
from upturn.project import layout
from upturn.project.params import load_settings
from upturn.scores import ScoredGroup
from upturn.store.tables import read_tasks


def measure(loop, steps):
    operations, seconds = [], []
    for step in range(steps + 1):
        scores = loop.score(groups := play(loop, step))
        episodes = credited_episodes([loop.recipe.credit.assign(ScoredGroup.of(group, scores)) for group in groups])
        started = synchronised_clock()
        loop.trainer.accumulate(episodes)
        seconds.append(synchronised_clock() - started)
        loop.policy.module.zero_grad()
        turns = [turn for entry in episodes if any_advantage(entry.advantages) for turn in entry.episode.turns]
        operations.append(training_operations(loop.policy.network, turns))
    rate, most = sum(operations[1:]) / sum(seconds[1:]), matmul_rate(loop.policy.network)
    return {"ratio": rate / most, "gflops": rate / 1e9, "matmul_gflops": most / 1e9}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("--steps", type=int, default=14, help="after one that is not counted")
    given = parser.parse_args()
    os.chdir(given.project)
    settings, tasks = load_settings(), read_tasks(layout.tasks_file("train"))
    for name, checkpoint in (("early", layout.SFT), ("late", layout.policy_after(len(settings.rounds)))):
        with closing(Loop(settings, tasks, layout.ASSETS, checkpoint)) as loop:
            print(json.dumps({"phase": name} | measure(loop, given.steps)))


if __name__ == "__main__":
    main()
