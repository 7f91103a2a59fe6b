"""Whether a source's own answers pass the math verdict, and whether those of other rows fail.

    python -m benchmarks.math_references gsm8k/test.jsonl math500/test.jsonl

`teacher` counts the problems that the teacher solves, and `programs` those of them that it solves by running code.
"""

import argparse
import asyncio
import json
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import passes_by_doing_nothing
from upturn.envs.math.sources import FIELDS


async def figures(source, assets, teach):
    environment = build_environment({"name": "math", "source": source})
    found, world = environment.tasks(assets), environment.world(assets)
    rows = [row for rows in environment.read_rows(FIELDS).values() for row in rows]
    pairs = [(t, row) for t, row in zip((t for ts in found.files.values() for t in ts), rows, strict=True) if t]
    tasks = [task for task, _ in pairs]

    async def passes(task, text):
        async with Attempt(world, task) as attempt:
            await attempt.call(environment.answer(task, text))
            return await attempt.succeeded()

    async def taught(task):
        async with Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(0)))
            return await attempt.succeeded(), attempt.calls[0].name == "python"

    others = Random(0).sample(tasks, len(tasks))
    shuffled = [(t.reference, o.reference) for t, o in zip(tasks, others, strict=True) if await passes(t, o.reference)]
    worked = [(task, row.where, row.text("solution") or row.text("answer")) for task, row in pairs]
    lessons = [await taught(task) for task in tasks[:teach]]
    report = {
        "rows": len(rows),
        "dropped": found.dropped,
        "references that fail": [task.reference for task in tasks if not await passes(task, task.reference)],
        "solutions that fail": [where for task, where, text in worked if not await passes(task, text)],
        "shuffled that pass, being the same text": sum(ours == theirs for ours, theirs in shuffled),
        "other shuffled that pass": [pair for pair in shuffled if pair[0] != pair[1]],
        "doing nothing passes": sum([await passes_by_doing_nothing(world, task) for task in tasks]),
        "taught": len(lessons),
        "teacher": sum(won for won, _ in lessons),
        "programs": sum(won and ran for won, ran in lessons),
    }
    environment.close()
    return report


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--teach", type=int, default=200, help="problems of each source that the teacher plays")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        report = {source: asyncio.run(figures(source, Path(folder), given.teach)) for source in given.sources}
    print(json.dumps(report, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
