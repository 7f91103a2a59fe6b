"""Our end of the talk with a sandbox's keeper. What comes back is untrusted, so it is bounded and never unpickled."""

import marshal
import os
import re
import selectors
import subprocess
import threading
import time
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath
from types import MappingProxyType
from typing import Any, Literal, Self, get_args

import psutil

from upturn.processes import end

Limit = Literal["time", "memory", "processes", "output", "disk"]
KEEPER = f"{__package__}._keeper"
NO_FILES: Mapping[str, bytes] = MappingProxyType({})
START_SECONDS = 120.0  # A container may be slow to come up.
GRACE_SECONDS = 10.0  # The keeper has this long to report that the time is up.
KILLED = -9
# The kernel enforces these by failing a call, so only the program's last words tell.
LAST_WORDS: dict[Limit, str] = {
    "memory": r"MemoryError|Cannot allocate memory",
    "processes": r"BlockingIOError: \[Errno 11\]|can't start new thread|Cannot fork|fork: Resource temporarily",
    "disk": r"No space left on device|File too large",
}


class NotStarted(Exception):
    """The sandbox did not come up. That says nothing about the program."""


@dataclass(frozen=True)
class Outcome:
    stdout: str
    stderr: str
    status: int | None  # Negative for a signal. None while a held program lives.
    limit: Limit | None = None  # The one that struck.
    files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def ok(self) -> bool:
        return not self.status and self.limit is None


def piped(command: Sequence[str], **options: Any) -> subprocess.Popen[bytes]:
    """A process with three pipes, which gets no signal from the terminal. The options are those of `Popen`."""
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True, **options)


@cache
def _keeper_source() -> str:
    return Path(__file__).with_name("_keeper.py").read_text(encoding="utf-8")


class Process:
    """A program in its sandbox. The limits on time and output apply to each exchange, and between two it is paused."""

    def __init__(
        self,
        launch: Callable[[list[str]], subprocess.Popen[bytes]],
        command: Sequence[str],
        files: Mapping[str, bytes],
        limits: Mapping[str, float],
    ) -> None:
        if isinstance(command, str) or not command:
            raise ValueError("a command is a list of words")
        if outside := [name for name in files if name.startswith("/") or ".." in PurePosixPath(name).parts]:
            raise ValueError(f"{outside[0]} is not inside the working folder")
        self._limits, self._lock = limits, threading.Lock()
        self._ended: Outcome | None = None
        try:
            self._keeper = launch(["-I", "-S", "-c", _keeper_source()])
        except OSError as error:
            raise NotStarted(str(error)) from None
        self._release = weakref.finalize(self, _release, self._keeper)
        words = [word.encode(errors="replace") for word in command]
        request = (words, {os.fsencode(name): bytes(data) for name, data in files.items()}, dict(limits))
        reply, complaint = self._talk(request, START_SECONDS)
        if reply is None:
            self.close()
            raise NotStarted(complaint.strip() or "it gave no answer")

    def exchange(self, line: str) -> Outcome:
        """Send a line, and wait until the program has printed one, has ended or has met a limit, which ends it."""
        return self._ask(f"{line}\n", last=False, keep=False)

    def finish(self, stdin: str = "", *, keep: bool = False) -> Outcome:
        """Send the rest of its input, and wait for its end."""
        return self._ask(stdin, last=True, keep=keep)

    def close(self) -> None:
        """Also from another thread, whose exchange then returns."""
        if self._lock.locked():
            _kill(self._keeper)
        with self._lock:
            self._ended = self._ended or Outcome("", "", KILLED)
            self._release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ask(self, text: str, *, last: bool, keep: bool) -> Outcome:
        with self._lock:
            if self._ended:
                return self._ended
            deadline = time.monotonic() + (seconds := self._limits["seconds"] + GRACE_SECONDS)
            reply, _ = self._talk((text.encode(errors="replace"), last, keep), seconds)
            try:
                outcome = _outcome(reply or b"")
            except ValueError:  # A program can bring its keeper down, and must not get an unscored episode by that.
                outcome = Outcome("", "", KILLED, "time" if time.monotonic() >= deadline else None)
                _kill(self._keeper)
            if outcome.status is not None:
                self._ended = Outcome("", "", outcome.status, outcome.limit)
            return outcome

    def _talk(self, request: Any, seconds: float) -> tuple[bytes | None, str]:
        """The keeper's reply, or None if there is none in time. And what was written to stderr beside it."""
        keeper, deadline = self._keeper, time.monotonic() + seconds
        assert keeper.stdin and keeper.stdout and keeper.stderr
        packed = marshal.dumps(request, 2)  # Every Python reads version 2.
        unsent, reply, complaint = memoryview(len(packed).to_bytes(8) + packed), bytearray(), b""
        most = self._limits["output"] + (2 * self._limits["disk"] + 1) * 2**20
        os.set_blocking(keeper.stdin.fileno(), False)
        with selectors.PollSelector() as streams:
            streams.register(keeper.stdin, selectors.EVENT_WRITE)
            streams.register(keeper.stdout, selectors.EVENT_READ)
            streams.register(keeper.stderr, selectors.EVENT_READ)
            while streams.get_map() and len(reply) <= most and (left := deadline - time.monotonic()) > 0:
                for stream, _ in streams.select(left):
                    if stream.fileobj is keeper.stdin:
                        try:
                            unsent = unsent[os.write(stream.fd, unsent) :]
                        except BrokenPipeError:
                            unsent = unsent[:0]
                        if not unsent:
                            streams.unregister(stream.fileobj)
                    elif not (data := os.read(stream.fd, 2**16)):
                        streams.unregister(stream.fileobj)
                    elif stream.fileobj is keeper.stdout:
                        reply += data
                    else:
                        complaint = (complaint + data)[-500:]
                if len(reply) >= 8 + int.from_bytes(reply[:8]):
                    return bytes(reply[8:]), ""
        return None, complaint.decode(errors="replace")


def _outcome(reply: bytes) -> Outcome:
    fields, place = [], 0
    while place < len(reply):
        start = place + 8
        place = start + int.from_bytes(reply[place:start])
        fields.append(reply[start:place])
    code, named, stdout, stderr = (data.decode(errors="replace") for data in fields[:4])
    status = int(code) if code else None
    limit: Limit | None = next((limit for limit in get_args(Limit) if limit == named), None)
    if status and not limit:
        words = stderr.rstrip().rpartition("\n")[2]
        limit = next((limit for limit, pattern in LAST_WORDS.items() if re.search(pattern, words)), None)
    files = {os.fsdecode(name): data for name, data in zip(fields[4::2], fields[5::2], strict=True)}
    if any(name.startswith("/") or ".." in name.split("/") for name in files):
        raise ValueError
    return Outcome(stdout, stderr, status, limit, files)


def _kill(keeper: subprocess.Popen[bytes]) -> None:
    if keeper.poll() is None:
        with suppress(psutil.Error):
            end(psutil.Process(keeper.pid), grace=0)


def _release(keeper: subprocess.Popen[bytes]) -> None:
    with keeper:
        try:
            keeper.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            _kill(keeper)
