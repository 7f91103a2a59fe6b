"""Python cells in a sandbox: one by itself, or one after another in an interpreter that keeps its variables."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from upturn.sandboxes import Limit, Outcome, Sandbox
from upturn.tools import Observation

MODULES = [f"{__name__}.cell", f"{__name__}.kernel"]  # Sent as text, so no import shows that they matter.
STOPPED: dict[Limit | None, str] = {
    "time": "the code ran for too long",
    "memory": "the code used too much memory",
    "processes": "the code started too many processes",
    "output": "the code printed too much",
    "disk": "the code wrote too much",
    None: "the interpreter ended",
}


@cache
def _source(name: str) -> str:
    return Path(__file__).with_name(f"{name}.py").read_text(encoding="utf-8")


def cell_source() -> str:
    """It defines `run_cell` and `new_main`, for a program to go on from."""
    return _source("cell")


def shown(printed: str, most: int, *, ran: bool, stopped: str = "") -> Observation:
    """At most about `most` characters, from both ends, and the same on every run."""
    text = re.sub(r"(?<= at )0x[0-9a-f]{6,}", "0x...", printed.strip("\n").rstrip())
    if len(text) > most:
        text = f"{text[: most // 2]}\n...\n{text[-(most // 2) :]}"
    text = "\n".join(filter(None, [text, stopped and f"Error: {stopped}"])) or "(no output)"
    return Observation(text, signals={} if ran else {"tool_error": 1.0})


def printed_by(outcome: Outcome) -> str:
    """How far a program got before a watcher stopped it differs from run to run."""
    return "" if outcome.limit else outcome.stderr


def run_alone(sandbox: Sandbox, code: str, most: int) -> Observation:
    start = "import os; os.dup2(2, 1); sys.exit(0 if run_cell(sys.stdin.read(), new_main()) else 1)"
    outcome = sandbox.run(["python", "-u", "-c", f"{_source('cell')}\n{start}"], stdin=code)
    stopped = STOPPED[outcome.limit] if outcome.limit or outcome.status not in (0, 1) else ""
    return shown(printed_by(outcome), most, ran=outcome.ok, stopped=stopped)


@dataclass(frozen=True)
class Pause:
    """The interpreter waits for the result of a call, or has finished the cell, or is gone."""

    printed: str
    call: tuple[str, Any] | None = None
    ran: bool = False
    stopped: str = ""


class Interpreter:
    """`functions` gives each function's name in Python, the name that its calls report, and its parameters."""

    def __init__(self, sandbox: Sandbox, functions: Sequence[tuple[str, str, Sequence[str]]]) -> None:
        start = f"{_source('cell')}\n{_source('kernel')}\nserve(run_cell, new_main())"
        self._process = sandbox.hold(["python", "-u", "-c", start], files={"functions": json.dumps(functions).encode()})

    def send(self, message: Mapping[str, str]) -> Pause:
        """The `code` of a cell; or, after a call, its result as `text` or its `refusal`."""
        outcome = self._process.exchange(json.dumps(message))
        try:
            match json.loads(outcome.stdout) if outcome.status is None else None:
                case {"call": str(name), "arguments": arguments}:
                    json.dumps([name, arguments], ensure_ascii=False).encode()  # Refuses half a surrogate pair.
                    return Pause(outcome.stderr, call=(name, arguments))
                case {"ran": bool(ran)}:
                    return Pause(outcome.stderr, ran=ran)
        except (ValueError, RecursionError):  # A cell can write what it likes to the interpreter's pipes.
            pass
        return Pause(printed_by(outcome), stopped=STOPPED[outcome.limit])

    def close(self) -> None:
        self._process.close()
