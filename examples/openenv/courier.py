"""A teacher for mailroom.py, to be named as `env.script: courier:deliver`."""

from upturn.tools import ToolCall


def deliver(task):
    receiver = task.question.rstrip(".").split()[-1]
    seen = yield ToolCall("step", {"command": f"find {receiver}"})
    yield ToolCall("step", {"command": f"deliver {seen.text.rstrip('.').split()[-1]}"})
