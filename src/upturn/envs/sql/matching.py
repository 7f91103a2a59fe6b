"""Whether an answer's result is the reference's, by the rules of three communities."""

from collections import Counter
from collections.abc import Callable
from itertools import permutations
from typing import Literal

from upturn.envs.sql.executor import Result, Row
from upturn.envs.sql.syntax import is_ordered, without_distinct
from upturn.hashing import digest

Match = Literal["strict", "spider", "bird"]
MAX_PERMUTED_COLUMNS = 6


def compare(run: Callable[[str], Result], answer: str, reference: str, match: Match) -> tuple[bool, bool]:
    """Execute both queries. Returns whether the answer runs, and whether it is right."""
    found = run(answer)
    if found.error:
        return False, False
    wanted = run(reference)
    bare = without_distinct(answer), without_distinct(reference)
    if match == "spider" and bare != (answer, reference):
        results = run(bare[0]), run(bare[1])
        if not any(result.error for result in results):  # Without DISTINCT, a result may pass a limit.
            found, wanted = results
    if wanted.error:
        raise RuntimeError(f"the reference query failed: {wanted.error}")
    if match == "bird":
        return True, set(found.rows) == set(wanted.rows)
    ordered = is_ordered(reference)
    if _same(found.rows, wanted.rows, ordered):
        return True, True
    return True, match == "spider" and _same_in_some_column_order(found.rows, wanted.rows, ordered)


def vote(result: Result, reference: str, match: Match) -> str | None:
    """A digest that is equal for results between which `match` makes no difference, but for the order of columns."""
    if result.error:
        return None
    rows = list(map(spell, result.rows))
    return digest(sorted(set(rows)) if match == "bird" else rows if is_ordered(reference) else sorted(rows))


def spell(row: Row) -> str:
    return repr([int(value) if isinstance(value, float) and value.is_integer() else value for value in row])


def is_empty(rows: list[Row]) -> bool:
    """No rows, only blanks, or a count of 0."""
    return rows == [(0,)] or all(value in (None, "") for row in rows for value in row)


def _same(found: list[Row], wanted: list[Row], ordered: bool) -> bool:
    return found == wanted if ordered else Counter(found) == Counter(wanted)


def _same_in_some_column_order(found: list[Row], wanted: list[Row], ordered: bool) -> bool:
    if len(found) != len(wanted) or not len(found[0]) == len(wanted[0]) <= MAX_PERMUTED_COLUMNS:
        return False
    have, want = ([Counter(column) for column in zip(*rows, strict=True)] for rows in (found, wanted))
    return any(
        _same([tuple(row[index] for index in order) for row in found], wanted, ordered)
        for order in permutations(range(len(have)))
        if [have[index] for index in order] == want
    )
