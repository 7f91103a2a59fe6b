"""How many of a HotpotQA-style set's supporting pages one search for the question finds, and how its teacher does.

    python -m benchmarks.search_recall hotpot_dev_distractor.json
    python -m benchmarks.search_recall hotpot_dev_distractor.json --retriever '{"use": "dense"}'

The corpus is the paragraphs of all the questions together. A page counts as found if any passage of it is.
"""

import argparse
import asyncio
import json
from pathlib import Path
from random import Random
from statistics import fmean
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import passes_by_doing_nothing
from upturn.envs.search.library import Library
from upturn.envs.search.matching import gold_answers
from upturn.envs.search.trail import trail_of
from upturn.evaluation.grading import grade

DEPTHS = (2, 3, 5, 10, 20)


def recall(library, tasks):
    shares = {depth: [] for depth in DEPTHS}
    for task in tasks:
        if needed := {step.page for step in trail_of(task)}:
            found = [passage.title for passage in library.search(task.question, max(DEPTHS))]
            for depth in DEPTHS:
                shares[depth].append(len(needed.intersection(found[:depth])) / len(needed))
    return {
        "recall": {depth: round(fmean(found), 3) for depth, found in shares.items()},
        "all_found": {depth: round(fmean(share == 1 for share in found), 3) for depth, found in shares.items()},
    }


async def played(world, tasks):
    solved = idle = 0
    for task in tasks:
        async with Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(0)))
            solved += await attempt.succeeded()
        idle += await passes_by_doing_nothing(world, task)
    return {"teacher_solves": solved, "doing_nothing_passes": idle}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("source")
    parser.add_argument("--retriever", type=json.loads, default={"use": "bm25"})
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    environment = build_environment({"name": "search", "source": arguments.source, "retriever": arguments.retriever})
    with TemporaryDirectory() as folder:
        found = environment.tasks(assets := Path(folder))
        tasks, answers = found.tasks, [gold_answers(task.reference)[0] for task in found.tasks]
        shuffled = Random(0).sample(answers, len(answers))
        figures = {
            "tasks": len(tasks),
            **found.notes,
            **recall(Library(assets, environment.retriever, environment.passage_chars), tasks),
            **asyncio.run(played(environment.world(assets), tasks)),
            "references_pass": grade(environment, assets, list(zip(tasks, answers, strict=True)))["correct"],
            "shuffled_pass": grade(environment, assets, list(zip(tasks, shuffled, strict=True)))["correct"],
        }
    print(json.dumps(figures) if arguments.json else "\n".join(f"{key}: {value}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
