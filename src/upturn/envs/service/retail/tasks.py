"""From a retail folder to its catalog and its problems."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from upturn.envs.problems import Problem
from upturn.envs.service.goals import Fact, Goal
from upturn.envs.service.overlay import Change
from upturn.envs.service.retail import layout
from upturn.envs.service.retail.desk import RetailDesk
from upturn.envs.service.retail.shop import Shop
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.records import Split
from upturn.store.folders import SPLIT_NAMES
from upturn.store.readers import read_text
from upturn.tools import BadCall

RECORDS, POLICY, TASKS, SPLITS = FILES = ("db.json", "policy.md", "tasks.json", "split_tasks.json")
IDENTITY_CUES = ("name", "email", "zip", "zipcode", "identity", "who", "user id", "address")


def is_retail(source: Path) -> bool:
    if source.name in FILES:
        raise InputError(f"{source}: env.source must be the folder that holds {RECORDS}, {POLICY} and {TASKS}")
    return any((source / name).exists() for name in (RECORDS, TASKS))


def read_catalog(folder: Path) -> dict[str, Any]:
    records = layout.read_as(layout.Shop, folder / RECORDS).model_dump(exclude_unset=True)
    if not (policy := read_text(folder / POLICY).strip()):
        raise InputError(f"{folder / POLICY}: the file is empty")
    return {"policy": policy, "records": records}


def problems(folder: Path, shop: Shop) -> Iterator[Problem]:
    """Each task's reference actions are run, and what they change becomes its checker."""
    entries = layout.read_as(list[layout.Entry], folder / TASKS)
    if not entries:
        raise InputError(f"{folder / TASKS}: the file has no tasks")
    seen: set[str] = set()
    splits = _splits(folder / SPLITS, {entry.id for entry in entries})
    for number, entry in enumerate(entries, 1):
        where = f"{folder / TASKS}, item {number}"
        if entry.id in seen:
            raise InputError(f"{where}: an earlier task has the id {entry.id!r:.40} too")
        seen.add(entry.id)
        if entry.initial_state:
            raise InputError(f"{where}: an initial_state is not read; make those changes in {RECORDS}")
        question, goal = _goal(entry)
        goal.changes = _replayed(goal, RetailDesk(shop), f"{where} (id {entry.id:.40})")
        split = splits.get(entry.id, "train" if splits else None)
        tag = "changes" if goal.changes else "tells" if goal.statements else "declines"
        yield Problem(question, goal.reference(), {"id": entry.id}, (tag,), family=goal.scenario, split=split)


def _replayed(goal: Goal, desk: RetailDesk, where: str) -> list[Change]:
    """A lookup may be meant to fail. So may a write, but a mistyped id would leave a task that asks for nothing."""
    for call in goal.calls():
        try:
            seen = desk.run(call)
        except BadCall as fault:
            cause = json.dumps(str(fault), ensure_ascii=False)[1:-1]  # Without control characters.
            raise InputError(f"{where}: a reference action does not fit the retail tools: {cause}") from None
        if "tool_error" in seen.signals and not desk.is_lookup(call.name):
            warn_once(f"{where}: the reference's {call.name} is refused, and so not required: {seen.text!r}")
    return desk.state.changes()


def _goal(entry: layout.Entry) -> tuple[str, Goal]:
    told, criteria = entry.user_scenario.instructions, entry.evaluation_criteria
    told = layout.Instructions(reason_for_call=told) if isinstance(told, str) else told
    notes = [entry.user_scenario.persona, told.reason_for_call, told.known_info, told.unknown_info]
    question = "What is your email address, or your name and zip code?"
    identity = Fact(topic="identity", question=question, cues=IDENTITY_CUES, answer=f"My notes say: {told.known_info}")
    goal = Goal(
        actions=[(action.name, action.arguments) for action in criteria.actions or ()],
        statements=[text for text in criteria.communicate_info or () if text],
        assertions=[text for text in criteria.nl_assertions or () if text],
        facts=[identity] if told.known_info else [],
        scenario="\n".join(filter(None, [*notes, told.task_instructions])),
    )
    return told.reason_for_call, goal


def _splits(path: Path, ids: set[str]) -> dict[str, Split]:
    """Other lists, such as `base`, are not splits."""
    found: dict[str, Split] = {}
    for name, listed in (layout.read_as(dict[str, list[int | str]], path) if path.exists() else {}).items():
        if split := SPLIT_NAMES.get(name.strip().lower()):
            for key in (str(key).strip() for key in listed):
                if key not in ids:
                    raise InputError(f"{path}, {name}: {TASKS} has no task with the id {key!r:.40}")
                if found.setdefault(key, split) != split:
                    raise InputError(f"{path}, {name}: task {key!r:.40} is in {found[key]} too")
    return found
