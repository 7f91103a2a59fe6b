"""Sandboxes: where programs that a model wrote are run."""

import subprocess
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import Field

from upturn.errors import InputError
from upturn.parts import Part
from upturn.sandboxes._process import KEEPER, NO_FILES, Limit, NotStarted, Outcome, Process, piped

__all__ = ["Limit", "Outcome", "Process", "Sandbox", "piped"]


class Sandbox(Part):
    """Each program gets a new one. Safe to call from many threads, and nothing that a program does makes it raise.

    A subclass says how to start a Python inside. That Python runs `_keeper.py`, which does the rest.
    """

    package: ClassVar[str] = __name__

    seconds: float = Field(default=10.0, gt=0, le=86_400, description="by the clock, for each call")
    megabytes: int = Field(default=1024, ge=64, description="of memory, for all its processes together")
    processes: int = Field(default=32, ge=1, description="at once, threads included")
    output: int = Field(default=1_000_000, ge=1, description="bytes, of stdout and stderr together")
    disk: int = Field(default=64, ge=1, description="megabytes of files")

    @abstractmethod
    def launch(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        """Start the sandbox's Python with these arguments, as `piped` does. It ends when its input is closed."""

    def run(
        self, command: Sequence[str], *, files: Mapping[str, bytes] = NO_FILES, stdin: str = "", keep: bool = False
    ) -> Outcome:
        """Run a program to its end, in a folder that holds `files`. The command `python` is the sandbox's own.

        With `keep`, the outcome has the folder's regular files as they are afterwards.
        """
        with self.hold(command, files=files) as process:
            return process.finish(stdin, keep=keep)

    def hold(self, command: Sequence[str], *, files: Mapping[str, bytes] = NO_FILES) -> Process:
        """Start a program that answers each line with a line. Close it when done."""
        limits = self.model_dump(include=set(Sandbox.model_fields))
        try:
            return Process(self.launch, command, files, limits)
        except NotStarted as error:
            raise InputError(self.refusal(str(error))) from None

    def check(self) -> None:
        """Raise an `InputError` unless a program can be run on this machine."""
        outcome = self.model_copy(update={"seconds": 60.0, "output": 10_000}).run(["python", "-c", ""])
        if not outcome.ok:
            raise InputError(self.refusal(outcome.stderr.strip() or f"status {outcome.status}"))

    def refusal(self, cause: str) -> str:
        return f"the sandbox {type(self).__name__} cannot run Python: {cause}"

    def modules(self) -> list[str]:
        return [*super().modules(), KEEPER]
