"""Sets of tasks: how they are split, cleaned and chosen from."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from upturn.errors import InputError
from upturn.hashing import digest, fraction_of
from upturn.records import SPLITS, Split, Task

MIN_TASKS_PER_SPLIT = {"train": 4, "validation": 1, "test": 2}
FULL_KIND_SHARE = 0.02
PROPOSED = "model-made"  # The origin and tag of a task that a model made up.


@dataclass
class TaskSet:
    tasks: list[Task]  # In the source's order, with no repeats.
    dropped: Counter[str] = field(default_factory=Counter)  # By reason.
    # Each file of questions, row by row; None where a row was skipped. Answers given one a line follow these.
    files: dict[str, list[Task | None]] = field(default_factory=dict)
    notes: dict[str, float] = field(default_factory=dict)
    own_test: bool = False  # The source says which of its rows are for testing.

    def split(self, name: Split) -> list[Task]:
        return [task for task in self.tasks if task.split == name]

    def report(self) -> dict[str, object]:
        return {
            "tasks": {name: len(self.split(name)) for name in SPLITS},
            "dropped": dict(sorted(self.dropped.items())),
            "tags": dict(sorted(Counter(tag for task in self.tasks for tag in task.tags).items())),
            **self.notes,
        }

    def require_all_splits(self, source: str) -> None:
        counts = {name: len(self.split(name)) for name in SPLITS}
        if all(counts[name] >= MIN_TASKS_PER_SPLIT[name] for name in SPLITS):
            return
        found = ", ".join(f"{counts[name]} {name}" for name in SPLITS)
        needed = ", ".join(f"{MIN_TASKS_PER_SPLIT[name]} {name}" for name in SPLITS)
        dropped = ", ".join(f"{count} {reason}" for reason, count in sorted(self.dropped.items())) or "none"
        raise InputError(f"{source}: too few tasks to split: {found}, where {needed} are needed (dropped: {dropped})")


def split_by_hash(key: str, validation: float, test: float) -> Split:
    """The split depends on the key alone, so it holds when the data grows or is reordered."""
    place = fraction_of("split", key)
    return "test" if place < test else "validation" if place >= 1 - validation else "train"


def is_reserved(task: Task) -> bool:
    """Half of the validation families decide promotions and nothing else. The share is fixed, so none changes sides."""
    return task.split == "validation" and fraction_of("promotion", task.family) < 0.5


def without_leaks(tasks: Iterable[Task], dropped: Counter[str]) -> list[Task]:
    """Drop repeats. A family or a question that is in several splits stays only in the most held-out one."""
    listed = list(tasks)

    def keys(task: Task) -> tuple[str, str]:
        return task.family, digest(task.question.casefold(), task.input)

    home: dict[str, int] = defaultdict(int)
    for task in listed:
        for key in keys(task):
            home[key] = max(home[key], SPLITS.index(task.split))
    kept: dict[str, Task] = {}
    for task in listed:
        if any(home[key] != SPLITS.index(task.split) for key in keys(task)):
            dropped["in a held-out split"] += 1
        elif task.id in kept:
            dropped["repeated"] += 1
        else:
            kept[task.id] = task
    return list(kept.values())


def spread(tasks: Sequence[Task], limit: int | None, *salt: object) -> list[Task]:
    """A fixed random choice that takes one phrasing of every family before a second of any."""
    taken: Counter[str] = Counter()
    ranked = []
    for task in sorted(tasks, key=lambda task: fraction_of(*salt, task.id)):
        ranked.append((taken[task.family], fraction_of(*salt, task.family), task))
        taken[task.family] += 1
    return [task for *_, task in sorted(ranked, key=lambda entry: entry[:2])][:limit]


def in_runs(tasks: Sequence[Task], length: int) -> list[Task]:
    """The same tasks, with up to `length` that have the same input brought together."""
    runs: dict[tuple[str, int], list[Task]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for task in tasks:
        runs[key := digest(task.input), seen[key] // length].append(task)
        seen[key] += 1
    return [task for run in runs.values() for task in run]


def apportion(shares: Mapping[str, float], count: int, *salt: object) -> dict[str, int]:
    """Whole numbers that add up to `count`. Each is its share of that on average, and never a whole one off."""
    offset, total = fraction_of("shares", *salt), sum(shares.values())
    ends = [min(count, int(count * part / total + offset)) for part in accumulate(shares.values())][:-1]
    return {name: end - start for name, start, end in zip(shares, [0, *ends], [*ends, count], strict=True)}


def kind_weights(tasks: Sequence[Task]) -> dict[tuple[str, ...], float]:
    """1 for each combination of tags, and less for a tiny one. People's questions fall into dozens of those."""
    sizes = Counter(task.tags for task in tasks)
    return {tags: min(1.0, size / (FULL_KIND_SHARE * len(tasks))) for tags, size in sizes.items()}


def balanced(tasks: Sequence[Task]) -> list[Task]:
    """The same tasks, reordered so that the combinations of tags take turns."""
    turns: Counter[tuple[str, ...]] = Counter()
    weights = kind_weights(tasks)

    def turn(task: Task) -> float:
        turns[task.tags] += 1
        return turns[task.tags] / weights[task.tags]

    return sorted(tasks, key=turn)
