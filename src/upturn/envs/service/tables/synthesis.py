"""Tasks from databases: draft a request with its calls, run them, and keep it only if the checker is sound."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache, partial
from random import Random

from upturn.envs.problems import Problem, Unusable
from upturn.envs.service.desk import Refused
from upturn.envs.service.goals import Goal
from upturn.envs.service.overlay import Change
from upturn.envs.service.tables.database import Database
from upturn.envs.service.tables.desk import TableDesk
from upturn.envs.service.tables.drafts import KINDS, Draft, Survey
from upturn.hashing import digest
from upturn.tools import BadCall, ToolCall

TRIES_PER_TASK = 5


def problems(
    databases: Mapping[str, Database], count: int, seed: int, *, withheld: float, dropped: Counter[str]
) -> Iterator[Problem]:
    """Up to `count`. All requests about one row share a split."""

    @cache
    def survey(name: str, table: str) -> Survey:
        return Survey(databases[name], databases[name].tables[table])

    places = [(name, table) for name, db in databases.items() for table in db.tables if survey(name, table).rows]
    seen: set[str] = set()
    for number in range(count * TRIES_PER_TASK if places else 0):
        rng = Random(f"tables/{seed}/{number}")
        (name, table), kind = rng.choice(places), rng.choice(list(KINDS))
        draft = Draft(partial(survey, name), table, rng, withholds=rng.random() < withheld)
        try:
            question = KINDS[kind](draft)
            if (mark := digest(name, draft.goal.actions, draft.goal.statements)) in seen:
                raise Unusable("repeated")
            goal = _verified(draft.goal, databases[name], table)
        except Unusable as reason:
            dropped[str(reason)] += 1
            continue
        except (Refused, BadCall):
            dropped["the database refuses a call"] += 1
            continue
        seen.add(mark)
        goal.key_words = [word for word in dict.fromkeys(goal.key_words) if word in question]
        family = digest(name, table, [draft.row[part] for part in draft.table.key])
        given = {"database": name, "tables": [table], "about": family}  # The question may withhold which row it is.
        yield Problem(question, goal.reference(), given, (kind, "asks") if goal.facts else (kind,), family)
        if len(seen) == count:
            return


def _verified(goal: Goal, database: Database, table: str) -> Goal:
    def outcome(calls: list[ToolCall]) -> list[Change]:
        desk = TableDesk(database, [table])
        for call in calls:
            desk.act(call.name, desk.tools[call.name].check(call.arguments))
        return desk.state.changes()

    changes = outcome(goal.calls())
    if not (changes or goal.statements):
        raise Unusable("doing nothing passes")
    # Random defaults differ from run to run, and a trigger's log may depend on an order that the user did not ask for.
    if outcome([call for call in reversed(goal.calls()) if not call.name.startswith("find_")]) != changes:
        raise Unusable("the same writes give another state")
    return goal.model_copy(update={"changes": changes})
