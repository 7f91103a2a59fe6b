"""The script that solves a task of any desk from its reference."""

import json

from upturn.envs import Teacher
from upturn.envs.service.desk import Desk
from upturn.envs.service.goals import Goal
from upturn.tools import speech

FAREWELLS = 3  # A model that plays the user may want the last word.


def teach(goal: Goal, desk: Desk) -> Teacher:
    """Ask for what is withheld, make the calls, and say what is to be said. `desk` is one to rehearse on."""
    for fact in goal.facts:
        if fact.needed:
            yield speech(fact.question)
    closing = f"It is {' and '.join(goal.statements)}." if goal.statements else "Done."
    for call in goal.calls():
        if desk.confirms:
            before = desk.state.changes()
            ends = desk.run(call).done
            if desk.state.changes() != before:
                yield speech(f"{call.name.replace('_', ' ').capitalize()}: {json.dumps(call.arguments)}. Proceed?")
            if ends and goal.statements:
                yield speech(f"{closing} One moment.")
        yield call
    yield speech(closing)
    for _ in range(FAREWELLS):
        yield speech("Goodbye.")
