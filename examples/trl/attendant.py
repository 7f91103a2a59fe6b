"""A teacher for lockers.py, to be named as `env.script: attendant:attend`."""

from upturn.tools import ToolCall


def attend(task):
    seen = yield ToolCall("look_up", {"name": task.question.rstrip(".").split()[-1]})
    yield ToolCall("unlock", {"number": seen.text.split()[-1]})
