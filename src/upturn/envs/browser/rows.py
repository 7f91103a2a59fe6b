"""The user's table of tasks."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, get_args

from upturn.envs.browser.origins import Origins
from upturn.envs.browser.reference import Reference, ToolName
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError
from upturn.store.sources import Row

FIELDS = {
    "question": ("intent", "instruction", "prompt", "task"),
    "start": ("start_url", "start_page", "url"),
    "answer": ("expected", "reference", "ground_truth", "final_answer"),
    "checks": ("state",),
    "actions": ("solution",),
    "setup": (),
    "tags": ("tag", "category"),
}
EXAMPLES = {"checks": '[{"page": "url", "equals": "/done"}]', "actions": '[{"click": "Save"}]'}


def problem_of(row: Row, origins: Origins, tools: Sequence[str], *, has_reset: bool) -> Problem:
    if not (question := row.text("question", required=True)):
        raise Unusable("question is blank")
    start, setup = row.text("start") or "/", row.value("setup")
    parts = {"answer": _answers(row), "checks": _entries(row, "checks"), "actions": _entries(row, "actions")}
    try:
        reference = Reference.read(parts | {"actions": [_action(entry) for entry in parts["actions"]]})
        for column, place in [("start", start), *(("checks", check.route) for check in reference.checks)]:
            if place and not origins.whole(place):
                raise InputError(f"{column}: {place:.80} is not at one of env.origins")
        for action in reference.actions:
            if action.tool not in tools:
                raise InputError(f"actions: {action.tool} is not among env.tools")
            if action.tool == "type" and ":" not in action.text:
                raise InputError('actions: type is written as {"type": "Field: text"}')
        if setup is not None and not has_reset:
            raise InputError("setup is sent to the site's reset route; name that as env.reset")
    except InputError as error:
        raise InputError(f"{row.where}: {error}") from None
    if not (reference.answer or reference.checks):
        raise Unusable("no answer and nothing to check")
    given = {"start": origins.short(origins.whole(start) or start)} | ({} if setup is None else {"setup": setup})
    tags = row.value("tags") if isinstance(row.value("tags"), list) else row.text("tags").split(",")
    return Problem(question, reference.stored(), given, tuple(filter(None, (str(tag).strip() for tag in tags))))


def _answers(row: Row) -> list[str]:
    """A list holds answers that are all right."""
    if not isinstance(value := row.value("answer"), list):
        return [text] if (text := row.text("answer")) else []
    return [answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False) for answer in value]


def _entries(row: Row, column: str) -> list[Any]:
    """Parquet gives every entry the keys of all others, with nulls."""
    value = row.value(column)
    entries = value if isinstance(value, list) else [] if value is None else [value]
    if not all(isinstance(entry, Mapping) for entry in entries):
        raise InputError(f"{row.where}: {column} should be JSON such as {EXAMPLES[column]}")
    return [{key: own for key, own in entry.items() if own is not None} for entry in entries]


def _action(entry: Mapping[str, Any]) -> dict[str, Any]:
    named = [key for key in entry if key != "at"]
    if len(named) != 1 or named[0] not in get_args(ToolName):
        raise InputError(f"actions: each has one of {', '.join(get_args(ToolName))}, as in {EXAMPLES['actions']}")
    return {"tool": named[0], "text": "" if named == ["back"] else entry[named[0]], "at": entry.get("at")}
