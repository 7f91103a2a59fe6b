"""The child process in which other libraries' games run, and the stand-in for a table that is there.

Those games reseed the global generators, iterate over sets of strings, print, and may crash or hang on a strange move.
In a process with one thread, a fixed hash seed and no standard output, none of that reaches the run.
"""

import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from contextlib import suppress
from copy import copy
from itertools import count
from random import Random
from tempfile import TemporaryDirectory
from typing import Any, Self

from upturn.envs.game.table import Table, View
from upturn.errors import UpturnError
from upturn.tools import BadCall

WORKER = "upturn.envs.game.hosted.worker"
SLOW_SECONDS = 600.0  # For all but a move: importing, generating, compiling, searching.


class Crashed(UpturnError):
    """The game raised, ended its process or ran out of time."""


class Host:
    """It starts on the first request, and again after it has ended. Threads take turns."""

    def __init__(self, move_seconds: float) -> None:
        self.move_seconds = move_seconds
        self.lock, self.handles = threading.RLock(), count()
        self.finished: deque[int] = deque()  # Handles to free with the next request, so that closing never blocks.
        self._process: subprocess.Popen[bytes] | None = None
        self._folder: TemporaryDirectory[str] | None = None

    def request(self, verb: str, *arguments: Any, seconds: float = SLOW_SECONDS) -> Any:
        """Call a method of `worker.Worker`."""
        with self.lock:
            process = self._running()
            assert process.stdin and process.stdout
            finished = [self.finished.popleft() for _ in range(len(self.finished))]
            try:
                pickle.dump((verb, arguments, seconds, finished), process.stdin)
                process.stdin.flush()
                result, error = pickle.load(process.stdout)
            except BaseException as fault:  # After an interruption, the next request would get this one's reply.
                self.close()
                if isinstance(fault, EOFError | OSError | pickle.UnpicklingError):
                    raise Crashed(f"the game ended its process, or gave no answer in {seconds:g} s") from None
                raise
        if error:
            raise error
        return result

    def close(self) -> None:
        process, folder, self._process, self._folder = self._process, self._folder, None, None
        if process:
            with suppress(OSError), process:
                process.kill()
        if folder:
            folder.cleanup()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            self.close()
            self._folder = TemporaryDirectory(prefix="upturn-games-")
            paths = os.pathsep.join(path or os.curdir for path in sys.path)
            self._process = subprocess.Popen(
                [sys.executable, "-m", WORKER, self._folder.name],
                env=os.environ | {"PYTHONHASHSEED": "0", "PYTHONPATH": paths},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                start_new_session=True,
            )
        return self._process


class HostedTable(Table):
    """It remembers the moves, so that a table which the process has lost is set again."""

    def __init__(self, host: Host, kind: str, settings: dict[str, Any], limit: int) -> None:
        self.host, self.kind, self.settings, self.limit = host, kind, settings, limit
        self.handle = next(host.handles)
        self.moves: tuple[str | None, ...] = ()  # None stands for the handing over of a seat.

    def begin(self) -> View:
        return self.host.request("open", self.handle, self.kind, self.settings, self.moves)

    def play(self, move: str) -> View:
        with self.host.lock:
            self._restore()
            try:
                view = self.host.request("play", self.handle, move, seconds=self.host.move_seconds)
            except Crashed as crash:
                raise BadCall(f"the game cannot take that move: {crash}") from None
        self.moves += (move,)
        return view

    def hand_over(self) -> None:
        with self.host.lock:
            self._restore()
            self.host.request("hand_over", self.handle)
        self.moves += (None,)

    def advice(self, rng: Random) -> str | None:
        with self.host.lock:
            self._restore()
            return self.host.request("advice", self.handle, rng.getrandbits(63))

    def copy(self) -> Self:
        other = copy(self)
        other.handle = next(self.host.handles)
        with suppress(Crashed):  # A game that cannot be copied is replayed at its next move.
            self.host.request("copy", self.handle, other.handle)
        return other

    def close(self) -> None:
        self.host.finished.append(self.handle)

    def _restore(self) -> None:
        if not self.host.request("has", self.handle):
            self.begin()
