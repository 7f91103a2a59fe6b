"""Grading written answers with the verdict that training uses."""

from collections.abc import Sequence
from pathlib import Path

from upturn.envs import Environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import failure_on
from upturn.errors import UpturnError
from upturn.progress import progress
from upturn.records import Task
from upturn.threads import run_to_end


def grade(environment: Environment, assets: Path, answers: Sequence[tuple[Task | None, str]]) -> dict[str, int]:
    """An answer whose task is None is skipped."""
    graded = [(task, answer) for task, answer in answers if task]
    world = environment.bare_world(assets)

    async def is_correct(task: Task, answer: str) -> bool:
        try:
            async with Attempt(world, task) as attempt:
                await attempt.call(environment.answer(task, answer))
                return await attempt.succeeded()
        except UpturnError:
            raise
        except Exception as error:
            raise failure_on(task, error) from None

    async def count() -> int:
        correct = 0
        with progress("grading", len(graded)) as advance:
            for task, answer in graded:
                correct += await is_correct(task, answer)
                advance(1, "")
        return correct

    return {"correct": run_to_end(count()), "graded": len(graded), "skipped": len(answers) - len(graded)}
