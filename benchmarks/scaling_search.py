"""How the search environment's time and memory grow with ten times the passages, and with ten times the tasks.

    python benchmarks/scaling_search.py --json

Each size runs in a process of its own. It reads a JSONL corpus, indexes and stores it, synthesises or reads the tasks,
loads it all again, and lets the teacher play. Time is CPU time, and memory is the peak above that after the imports.
`ratio` is the greatest growth of either, so 10 is linear.
"""

import argparse
import asyncio
import json
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import accumulate, product
from multiprocessing import get_context
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt

SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aiou")]
WORDS = ["".join(three) for three in product(SYLLABLES, repeat=3)]
VOCABULARY, PASSAGE_WORDS = 50_000, 50
EPISODES = 100


def title(number):
    return f"{WORDS[-1 - number % 1000].title()} {WORDS[-1001 - number // 1000].title()}"


def write_corpus(path, passages):
    """Words that follow Zipf's law, two links and a year on each page."""
    rng, zipf = Random(0), list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))
    vocabulary = WORDS[:VOCABULARY]
    with path.open("w") as file:
        for number in range(passages):
            prose = " ".join(rng.choices(vocabulary, cum_weights=zipf, k=PASSAGE_WORDS))
            near, rival = (title(rng.randrange(passages)) for _ in range(2))
            text = f"It lies near {near}. Its rival is {rival}. It opened in {rng.randrange(1700, 2000)}. A {prose}."
            print(json.dumps({"title": title(number), "text": text}), file=file)
    return str(path)


def write_questions(path, count, passages):
    with path.open("w") as file:
        for number in range(count):
            row = {"question": f"Question {number}: what lies near {title(number % passages)}?", "answer": number}
            print(json.dumps(row), file=file)
    return str(path)


CASES = {
    "passages": lambda folder, size: {"source": write_corpus(folder / "corpus.jsonl", size), "walks": 150},
    "questions": lambda folder, size: {
        "source": write_corpus(folder / "corpus.jsonl", 1000),
        "questions": write_questions(folder / "questions.jsonl", size, 1000),
    },
    "walks": lambda folder, size: {"pages": 2400, "walks": size // 25},
}


async def play(world, tasks):
    for task in tasks:
        async with Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(0)))


def peak_megabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def cost(options):
    with TemporaryDirectory() as folder:
        build_environment({"name": "search", "pages": 50, "walks": 10}).tasks(assets := Path(folder))  # The imports.
        environment = build_environment({"name": "search", **options})
        idle, started = peak_megabytes(), time.process_time()
        tasks, world = environment.tasks(assets).tasks, environment.world(assets)
        asyncio.run(play(world, tasks[:1]))
        ready = time.process_time()
        asyncio.run(play(world, played := tasks[1 : EPISODES + 1]))
        return {
            "tasks": len(tasks),
            "seconds": round(ready - started, 2),
            "megabytes": round(peak_megabytes() - idle),
            "episode_ms": round(1000 * (time.process_time() - ready) / len(played), 1),
        }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=10_000, help="the smaller size; there are a 25th as many walks")
    parser.add_argument("--case", action="append", choices=CASES)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    sizes = (arguments.size, 10 * arguments.size)
    with TemporaryDirectory() as name, ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        figures = {
            case: {size: pool.submit(cost, CASES[case](Path(name), size)).result() for size in sizes}
            for case in arguments.case or CASES
        }
    growth = [
        large[key] / max(small[key], 1 if key == "megabytes" else 0.01)
        for small, large in (runs.values() for runs in figures.values())
        for key in ("seconds", "megabytes", "episode_ms")
    ]
    figures["ratio"] = round(max(growth), 1)
    print(json.dumps(figures, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
