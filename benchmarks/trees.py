"""What a tree saves: the tokens sampled and the tool calls made for the same number of leaves.

    python -m benchmarks.trees runs/sql grpo tree_grpo at2po --steps 4

The folder is one that `benchmarks.methods` has made. Its cold start plays every step's tasks, and nothing is trained.
`leaf_tokens` counts a shared turn once for each of its leaves.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from benchmarks.methods import settings_of
from upturn.loop import Loop
from upturn.rollout.stand import Stand
from upturn.store.files import read_report
from upturn.store.tables import read_tasks


def measure(folder, recipe, steps):
    settings = settings_of(read_report(folder / "sft.json")["changes"] | {"rl.recipe": recipe})
    loop = Loop(settings, read_tasks(folder / "train.parquet"), folder / "assets", folder / "sft")
    counts, answer = Counter(), Stand._answer

    async def counted(stand, call):  # Every call that reaches an environment, those of a replay included.
        counts["tool_calls"] += 1
        return await answer(stand, call)

    Stand._answer, started = counted, time.monotonic()
    try:
        for loop.policy.version in range(steps):
            episodes = [episode for group in loop.collect() for episode in group.episodes]
            turns = {turn.id: turn for episode in episodes for turn in episode.turns}
            counts.update(leaves=len(episodes), sampled_tokens=sum(len(t.sampled_ids) for t in turns.values()))
            counts["turns"] += len(turns)
            counts["leaf_tokens"] += sum(len(t.sampled_ids) for episode in episodes for t in episode.turns)
    finally:
        Stand._answer = answer
        loop.runner.environment.close()
    return {"recipe": recipe, **counts, "seconds": round(time.monotonic() - started)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("recipes", nargs="+")
    parser.add_argument("--steps", type=int, default=4)
    given = parser.parse_args()
    print(json.dumps([measure(given.folder, recipe, given.steps) for recipe in given.recipes], indent=1))


if __name__ == "__main__":
    main()
