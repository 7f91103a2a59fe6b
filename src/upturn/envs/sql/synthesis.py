"""Questions from any schema. Every reference is executed, and a question that would teach nothing is dropped."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random

from upturn.envs.sql.database import Database
from upturn.envs.sql.executor import Row
from upturn.envs.sql.matching import is_empty, spell
from upturn.envs.sql.profile import Entity, profile
from upturn.envs.sql.schema import Run
from upturn.envs.sql.shapes import SHAPES, Candidate, DoesNotFit, Draw, Shape, whole_table
from upturn.hashing import digest

TRIES_PER_QUERY = 12
MAX_RESULT_ROWS = 200
MAX_SHARE_OF_ONE_RESULT = 0.03  # So that no constant answer is worth learning.


@dataclass(frozen=True)
class Query:
    sql: str
    phrasings: list[str]
    result: str  # A hash of the rows.


def synthesise(database: Database, wanted: int, rng: Random, dropped: Counter[str]) -> list[Query]:
    """Up to `wanted` different queries on one database. There are none only if no table has a row."""
    run, entities = database.run, profile(database, dropped)
    found: dict[str, Query | None] = {}  # None: tried and dropped.
    if entities:
        _draw_queries(run, entities, SHAPES, wanted, rng, found, dropped)
    if entities and not any(found.values()):
        _draw_queries(run, entities, {whole_table: 1}, wanted, rng, found, dropped)
    queries = [query for query in found.values() if query]
    meanings = defaultdict(set)
    for query in queries:
        for phrasing in query.phrasings:
            meanings[phrasing.casefold()].add(query.sql)
    clear = [query for query in queries if all(len(meanings[text.casefold()]) == 1 for text in query.phrasings)]
    dropped.update(["ambiguous"] * (len(queries) - len(clear)))
    return clear


def _draw_queries(
    run: Run,
    entities: list[Entity],
    shapes: dict[Shape, float],
    wanted: int,
    rng: Random,
    found: dict[str, Query | None],
    dropped: Counter[str],
) -> None:
    kept = 0
    for _ in range(wanted * 3):
        (shape,) = rng.choices(list(shapes), list(shapes.values()))
        for _ in range(TRIES_PER_QUERY):  # Keep to the shape, or those that are easy to satisfy would crowd it out.
            draw = Draw(rng.choice(entities), rng)
            try:
                candidate = shape(draw)
            except DoesNotFit:
                continue
            if candidate.sql in found:
                dropped["repeated"] += 1
                continue
            outcome = "ambiguous" if draw.ambiguous else _execute(run, candidate)
            if isinstance(outcome, str):
                dropped[outcome] += 1
                found[candidate.sql] = None
                continue
            found[candidate.sql] = Query(candidate.sql, candidate.phrasings, digest(sorted(map(spell, outcome))))
            kept += 1
            break
        if kept == wanted:
            return


def _execute(run: Run, candidate: Candidate) -> list[Row] | str:
    """The candidate's rows, or the reason to drop it."""
    result = run(candidate.sql if candidate.ranking else f"{candidate.sql} LIMIT {MAX_RESULT_ROWS + 1}")
    if result.error:
        return "failed"
    if is_empty(result.rows):
        return "empty"
    if len(result.rows) > MAX_RESULT_ROWS:
        return "too many rows"
    if candidate.ranking:
        keys = run(candidate.ranking).rows
        if len(set(keys)) < len(keys):
            return "tied"
        if (None,) in keys or len(keys) <= len(result.rows):  # NULL sorts lowest; or there are too few rows to rank.
            return "ambiguous"
    if candidate.unfiltered:
        unfiltered = run(f"{candidate.unfiltered} LIMIT {len(result.rows) + 1}").rows
        if Counter(unfiltered) == Counter(result.rows):
            return "condition has no effect"
    return result.rows


def without_common_results(queries: list[tuple[str, Query]], dropped: Counter[str]) -> list[tuple[str, Query]]:
    """Keep any one result, such as a count of 1, to a small share of the (database, query) pairs."""
    allowed = max(1, int(len(queries) * MAX_SHARE_OF_ONE_RESULT))
    seen: Counter[str] = Counter()
    kept = []
    for database, query in queries:
        seen[query.result] += 1
        if seen[query.result] <= allowed:
            kept.append((database, query))
        else:
            dropped["common result"] += 1
    return kept
