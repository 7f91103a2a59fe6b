"""A notebook's interpreter. It is sent into the sandbox as text, after `cell.py`.

It speaks JSON, a line at a time, on private copies of stdin and stdout. All that cells print goes to stderr.
"""

import json
import os
import sys
from collections.abc import Callable


class ToolError(Exception):
    """The call of a tool was refused."""


def serve(run_cell: "Callable[[str, dict[str, object]], bool]", names: "dict[str, object]") -> None:
    hearing, speaking = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def exchange(message: object) -> "dict[str, str]":
        print(json.dumps(message, default=str), file=speaking, flush=True)
        return json.loads(hearing.readline() or sys.exit())

    def function(alias: str, name: str, parameters: "list[str]") -> "Callable[..., str]":
        def call(*values: object, **named: object) -> str:
            if len(values) > len(parameters) or named.keys() & parameters[: len(values)]:
                raise TypeError(f"{alias} takes ({', '.join(parameters)})")
            reply = exchange({"call": name, "arguments": {**dict(zip(parameters, values)), **named}})  # noqa: B905
            if "refusal" in reply:
                raise ToolError(reply["refusal"])
            return reply["text"]

        return call

    names["ToolError"] = ToolError
    with os.fdopen(os.open("functions", os.O_RDONLY)) as file:
        names.update({entry[0]: function(*entry) for entry in json.load(file)})
    os.unlink("functions")  # noqa: PTH108  pathlib is slow to import.
    request, own = json.loads(hearing.readline()), os.getpid()
    while True:
        ran = run_cell(request["code"], names)
        if os.getpid() != own:  # A fork that has reached the end of the cell.
            os._exit(0)
        request = exchange({"ran": ran})
