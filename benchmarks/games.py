"""Who wins each game with no model: the teacher, doing nothing, and the best fixed script of moves.

    python -m benchmarks.games frozen_lake sokoban TicTacToe-v0 --tasks 100

On boards, `any_script` is the best of all scripts, found by search over all the tasks. On the lake, `walker` takes the
first direction of the goal that is no hole, and never steps back.
"""

import argparse
import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.envs.game.players import best_script_share, walker_wins
from tests.envs.promises import measure
from upturn.envs import build_environment


def figures(game, played, count):
    environment = build_environment({"name": "game", "game": game, "count": count})
    with TemporaryDirectory() as folder:
        assets, started = Path(folder), time.monotonic()
        tasks = environment.tasks(assets).tasks
        found = {"tasks": len(tasks), "families": len({task.family for task in tasks})}
        found["dealing_seconds"] = round(time.monotonic() - started, 1)
        found |= measure(environment, tasks, assets, played)
        if game in ("frozen_lake", "sokoban"):
            found["any_script"] = round(best_script_share(environment, tasks, assets), 3)
        for level in environment.levels if game == "frozen_lake" else ():
            wins = [walker_wins(environment, task, assets) for task in tasks if level in task.tags]
            found[f"walker_{level}"] = round(sum(wins) / len(wins), 3)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="*", default=["frozen_lake"])
    parser.add_argument("--tasks", type=int, default=100, help="how many are played")
    parser.add_argument("--count", type=int, help="env.count")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    found = {game: figures(game, given.tasks, given.count) for game in given.games}
    print(json.dumps(found, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
