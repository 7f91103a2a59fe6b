"""Our end of the talk with a harness. What a player says is the program's word, so none of it is trusted."""

import inspect
import json
import signal
import time
from functools import cache
from typing import Any, Literal, NoReturn, Self

from upturn.envs.code import harness
from upturn.envs.code.text import steady
from upturn.sandboxes import Sandbox

Reply = dict[str, Any]
CLOCK_FACTOR = 3  # The sandbox's seconds are counted as processor time, so that a busy machine fails no right program.


class Failure(Exception):
    """The program gave no value. The message is what the policy is told."""


class Ended(Failure):
    """Nor will it give any more."""


class Opaque:
    """An object that stayed in the sandbox. It equals nothing."""

    def __init__(self, _: object) -> None: ...

    def __repr__(self) -> str:
        return "an object"


@cache
def _source() -> str:
    return inspect.getsource(harness)


def _no_object(value: object) -> NoReturn:
    raise TypeError(f"{type(value).__name__} is not plain data")


class Talk:
    def __init__(self, sandbox: Sandbox, role: Literal["player", "referee"], seconds: float) -> None:
        clock = max(sandbox.seconds, min(sandbox.seconds * CLOCK_FACTOR, seconds))
        patient = sandbox.model_copy(update={"seconds": clock})
        self.process = patient.hold(["python", "-c", _source(), role, str(sandbox.seconds)])
        self.deadline = time.monotonic() + seconds
        self.last: Reply = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.close()

    def send(self, message: object) -> Reply:
        self.last = {}
        if time.monotonic() > self.deadline:
            raise Ended("stopped at the limit on time")
        outcome = self.process.exchange(json.dumps(message))
        if limit := "time" if outcome.status == -signal.SIGPROF else outcome.limit:
            raise Ended(f"stopped at the limit on {limit}")
        try:
            self.last = dict(json.loads(outcome.stdout))
        except (ValueError, TypeError, RecursionError):
            raise Ended("the program ended without a result") from None
        return self.last

    def ask(self, operation: str, *arguments: object) -> Any:
        self.send([operation, harness.encode(arguments, _no_object)])
        return self.value()

    def value(self) -> Any:
        """Of the last reply."""
        if "error" in self.last:
            raise Failure(self._text("error"))
        try:
            return harness.decode(self.last["value"], Opaque)
        except (ValueError, TypeError, LookupError, RecursionError, ArithmeticError):
            raise Failure("the result cannot be read") from None

    @property
    def printed(self) -> str:
        return self._text("printed")

    def _text(self, key: str) -> str:
        return steady(text[: harness.SHOWN]).rstrip() if isinstance(text := self.last.get(key), str) else ""
