"""A program's tasks: a question, an answer if there is one, and the replies that demonstrate it if there are any."""

from dataclasses import replace
from typing import Any

from upturn.envs.job import FIELDS, problem_of
from upturn.envs.problems import Problem
from upturn.errors import InputError
from upturn.records import Task
from upturn.store.sources import Row
from upturn.tools import Tool, ToolCall, speech

REPLIES = "replies"  # It is kept in the task's input, and the program is not given it.
COLUMNS = FIELDS | {REPLIES: ("demonstration",)}
TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def read_problem(row: Row, *, needs_answer: bool) -> Problem:
    if needs_answer and "answer" not in row.cells:
        raise InputError(
            f"{row.where}: there is no answer; the row has {', '.join(row.cells):.200}. "
            "Set env.columns.answer, or else env.checker or env.reward"
        )
    if not needs_answer and row.cells.get("answer") in (None, ""):
        row = replace(
            row, cells={name: cell for name, cell in row.cells.items() if name not in ("answer", *FIELDS["answer"])}
        )
    problem = problem_of(row)
    given = {name: value for name, value in problem.input.items() if name not in (REPLIES, *COLUMNS[REPLIES])}
    if replies := row.value(REPLIES):
        if not isinstance(replies, list) or not all(map(_is_reply, replies)):
            raise InputError(f"{row.where}: replies should be a list of texts and of calls, as {{name, arguments}}")
        given[REPLIES] = replies
    return replace(problem, input=given)


def replies_of(task: Task) -> list[ToolCall]:
    replies = task.input.get(REPLIES, ())
    return [speech(own) if isinstance(own, str) else ToolCall(own["name"], own.get("arguments", {})) for own in replies]


def tools_called(calls: list[ToolCall]) -> list[Tool]:
    """Only the program knows its tools. This is as much of them as it takes to write these calls."""
    properties: dict[str, dict[str, Any]] = {}
    for call in (call for call in calls if not call.is_speech):
        typed = {name: {"type": TYPES.get(type(value), "null")} for name, value in call.arguments.items()}
        properties.setdefault(call.name, {}).update(typed)
    return [Tool(name, "", {"type": "object", "properties": own}) for name, own in properties.items()]


def _is_reply(reply: object) -> bool:
    if not isinstance(reply, dict):
        return isinstance(reply, str)
    return bool(reply.get("name")) and isinstance(reply["name"], str) and isinstance(reply.get("arguments", {}), dict)
