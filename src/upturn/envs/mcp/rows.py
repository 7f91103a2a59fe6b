"""The user's table of tasks."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from upturn.envs.mcp.catalog import Catalog
from upturn.envs.mcp.instance import fitting
from upturn.envs.mcp.reference import Call, Reference
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError, suggestion
from upturn.hashing import digest
from upturn.store.sources import Row
from upturn.tools import BadCall

FIELDS = {
    "question": ("instruction", "prompt", "task", "query"),
    "answer": ("expected", "reference", "ground_truth", "final_answer"),
    "state": ("checks",),
    "calls": ("solution", "tool_calls", "actions"),
    "setup": (),
    "servers": ("mcp_servers",),
    "tags": ("tag", "category"),
}
TAKEN = {"split", *FIELDS, *(name for usual in FIELDS.values() for name in usual)}
SPELLINGS = {"name": "tool", "function": "tool", "args": "arguments", "kwargs": "arguments", "input": "arguments"}


def problem_of(row: Row, catalog: Catalog, *, has_checker: bool) -> Problem:
    if not (question := row.text("question", required=True)):
        raise Unusable("question is blank")
    others = {column: row.value(column) for column in row.cells if column not in TAKEN} if has_checker else {}
    servers, setup = _names(row, "servers"), _entries(row, "setup")
    parts = {"answer": _answers(row), "state": _entries(row, "state"), "calls": _entries(row, "calls"), "row": others}
    try:
        reference, first = Reference.read(parts), [Call.read(call, f"setup.{n}") for n, call in enumerate(setup)]
        for name in sorted(set(servers) - set(catalog.servers)):
            raise InputError(f"servers: there is no server {name}; {suggestion(name, catalog.servers)}")
        for column, calls in (("state", reference.state), ("calls", reference.calls), ("setup", first)):
            for call in calls:
                require_fit(call, column, catalog, servers)
    except InputError as error:
        raise InputError(f"{row.where}: {error}") from None
    if not (reference.answer or reference.state or has_checker):
        raise Unusable("no answer and no state to check")
    given = {"setup": [call.model_dump() for call in first], "servers": sorted(set(servers))}
    given = {key: value for key, value in given.items() if value}
    family = digest(" ".join(question.casefold().split()), given)
    return Problem(question, reference.stored(), given, tuple(_names(row, "tags")), family)


def require_fit(call: Call, column: str, catalog: Catalog, servers: Sequence[str] = ()) -> None:
    known = [name for name, tool in catalog.listed.items() if not servers or tool.server in servers]
    if call.tool not in known:
        raise InputError(f"{column}: there is no tool {call.tool}; {suggestion(call.tool, known):.400}")
    if column == "calls" and call.tool not in catalog.offered:
        raise InputError(f"calls: {call.tool} is not among env.tools")
    try:
        fitting(catalog.tools[call.tool], call.arguments)
    except BadCall as fault:
        raise InputError(f"{column}: {fault}") from None


def _answers(row: Row) -> list[str]:
    """A list holds answers that are all right. An object is one answer, in JSON."""
    value = row.value("answer")
    if not isinstance(value, list | dict | bool):
        return [text] if (text := row.text("answer")) else []
    listed = value if isinstance(value, list) else [value]
    return [answer if isinstance(answer, str) else json.dumps(answer, ensure_ascii=False) for answer in listed]


def _names(row: Row, column: str) -> list[str]:
    value = row.value(column)
    names = value if isinstance(value, list) else row.text(column).split(",")
    return [text for name in names if (text := str(name.get("name") if isinstance(name, dict) else name).strip())]


def _entries(row: Row, column: str) -> list[Any]:
    value = row.value(column)
    if not isinstance(value, list | dict | None):
        raise InputError(f'{row.where}: {column} should be JSON such as [{{"tool": NAME, "arguments": {{}}}}]')
    return [_usual(entry) for entry in (value if isinstance(value, list) else [value] if value else [])]


def _usual(entry: Any) -> Any:
    """OpenAI's tool calls are read too. Parquet gives every entry the keys of all others, with nulls."""
    if not isinstance(entry, Mapping):
        return entry
    call = entry["function"] if isinstance(entry.get("function"), Mapping) else entry
    entry = {SPELLINGS.get(key, key): value for key, value in call.items() if value is not None}
    if isinstance(entry.get("arguments"), str):
        with suppress(ValueError, RecursionError):
            entry["arguments"] = json.loads(entry["arguments"])
    if isinstance(entry.get("arguments"), Mapping):
        entry["arguments"] = {name: value for name, value in entry["arguments"].items() if value is not None}
    return entry
