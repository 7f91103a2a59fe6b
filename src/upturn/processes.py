"""Child processes that never outlive their owner, however it ends."""

import atexit
import gc
import os
import re
import resource
import socket
import subprocess
import sys
import sysconfig
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil

HOST = "127.0.0.1"
ON_LOOPBACK = dict.fromkeys(("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"), "lo" if sys.platform == "linux" else "lo0")
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
GRACE_SECONDS, MANY_FILES = 5.0, 2**16
LOG_LINES = 8
CLOCK_DRIFT_SECONDS = 1.5  # Start times come from the clock's idea of the boot time, which drifts.
# Reads until its owner is gone, then kills the process group that it was given.
GUARD = ("/bin/sh", "-c", 'read line; kill -s KILL -- "-$0"')
Identity = tuple[int, float]  # Ids are reused, so the start time is part of it.


def identity(process: psutil.Process) -> Identity:
    return process.pid, process.create_time()


def alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def find(known: Identity) -> psutil.Process | None:
    with suppress(psutil.Error):
        process = psutil.Process(known[0])
        if abs(process.create_time() - known[1]) < CLOCK_DRIFT_SECONDS and alive(process):
            return process
    return None


def end(process: psutil.Process, grace: float = GRACE_SECONDS) -> None:
    """End a process and all its descendants. They have `grace` seconds after SIGTERM; with 0, only SIGKILL."""
    family = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)
    for stop, seconds in ((psutil.Process.terminate, grace), (psutil.Process.kill, GRACE_SECONDS)):
        for member in family if seconds else ():
            with suppress(psutil.Error):
                stop(member)
        deadline = time.monotonic() + seconds
        while any(map(alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)


def search_path() -> str:
    """A PATH on which `python` is the one that runs upturn, even if no environment is activated."""
    own = [str(Path(sys.executable).parent), sysconfig.get_path("scripts")]
    return os.pathsep.join([*own, os.environ.get("PATH", os.defpath)])


def with_own_python() -> dict[str, str]:
    return {**os.environ, "PATH": search_path()}


def collect_garbage_rarely() -> None:
    """With Python's defaults, walking the objects of PyTorch or Prefect takes 40% of a process's start and end."""
    gc.set_threshold(100_000, 2, 10)
    atexit.register(gc.freeze)


def allow_many_files() -> None:
    """The usual limit of 1,024 is below the number of episodes that may be under way."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        if 0 <= soft < MANY_FILES:
            resource.setrlimit(resource.RLIMIT_NOFILE, (MANY_FILES if hard < 0 else min(MANY_FILES, hard), hard))


def last_words(log: Path) -> str:
    """To follow a message. The cause is in the first traceback: later ones are of processes that only saw it die."""
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    errors = [line for line in lines if re.search(r"\w(Error|Exception): ", line)][:LOG_LINES]
    return "".join(f"\n  {line:.400}" for line in errors or lines[-LOG_LINES:])


def free_port(wanted: int = 0) -> int:
    with suppress(OSError), socket.create_server((HOST, wanted)) as probe:
        return int(probe.getsockname()[1])
    with socket.create_server((HOST, 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def child(
    command: Sequence[str],
    environment: Mapping[str, str],
    log: IO[bytes] | int | None = None,
    *,
    folder: Path | None = None,
    grace: float = GRACE_SECONDS,
    streams: Sequence[IO[Any]] = (),
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that ends with the block, or with this process. It gets no signal from the terminal.

    The three `streams` are its input, output and errors, in the place of one `log`.
    """
    quiet = subprocess.DEVNULL
    given, output, errors = streams or (quiet, log, None if log is None else subprocess.STDOUT)
    process = subprocess.Popen(
        command, env=environment, cwd=folder, stdin=given, stdout=output, stderr=errors, start_new_session=True
    )
    handle = psutil.Process(process.pid)
    # Leaving the block closes the guard's input, so it also kills what a crashed child has left in its group.
    with subprocess.Popen(
        [*GUARD, str(process.pid)], cwd="/", stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    ):
        try:
            yield process
        finally:
            end(handle, grace)
            process.wait()
