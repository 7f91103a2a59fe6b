"""Cutting a step's episodes into mini-batches."""

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


def shuffled_batches(groups: Sequence[Sequence[T]], count: int, rng: Random) -> list[list[T]]:
    """At most `count` batches of nearly equal size. Siblings stay side by side, so that they share their prefix."""
    members = [member for group in (rng.sample(groups, len(groups)) if count > 1 else groups) for member in group]
    count = max(1, min(count, len(members)))
    return [members[n * len(members) // count : (n + 1) * len(members) // count] for n in range(count)]
