"""Which held-out tasks are played. Tuning and promotion never see each other's."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count

from upturn.errors import InputError
from upturn.hashing import digest
from upturn.records import Task
from upturn.tasks import is_reserved, spread

TOO_FEW = "no validation task is left for {}, which gets half of them; bring more, or raise env.validation_share"


def evaluation_tasks(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """For validation and for evaluation. The choice is the same for every seed."""
    return _chosen([task for task in tasks if not is_reserved(task)], limit, "tuning")


def promotion_tasks(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    return _chosen([task for task in tasks if is_reserved(task)], limit, "promotion")


def _chosen(tasks: Sequence[Task], limit: int | None, purpose: str) -> list[Task]:
    if not tasks:
        raise InputError(TOO_FEW.format(purpose))
    return limited(tasks, limit)


def limited(tasks: Sequence[Task], limit: int | None) -> list[Task]:
    """A mixture's members take turns. Tasks with the same input are neighbours, so that they share their prefix."""
    turns: defaultdict[str, Iterator[int]] = defaultdict(count)
    chosen = sorted(spread(tasks, None, "evaluation"), key=lambda task: next(turns[task.env]))[:limit]
    return sorted(chosen, key=lambda task: (digest(task.input), task.id))
