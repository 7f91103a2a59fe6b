"""Grading written answers with the verdict that training uses."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from upturn.envs import Environment
from upturn.progress import progress
from upturn.records import Task
from upturn.tools import BadCall


def grade(environment: Environment, assets: Path, answers: Sequence[tuple[Task | None, str]]) -> dict[str, int]:
    """An answer whose task is None is skipped."""
    graded = [(task, answer) for task, answer in answers if task]

    async def is_correct(task: Task, answer: str) -> bool:
        instance = environment.start(task, assets)
        try:
            await instance.call(environment.answer(task, answer))
            verdict = await instance.verdict()
        except BadCall:
            return False
        finally:
            await instance.close()
        return bool(verdict and verdict.success)

    async def count() -> int:
        correct = 0
        with progress("grading", len(graded)) as advance:
            for task, answer in graded:
                correct += await is_correct(task, answer)
                advance(1, "")
        return correct

    return {"correct": asyncio.run(count()), "graded": len(graded), "skipped": len(answers) - len(graded)}
