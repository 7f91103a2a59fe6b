"""Keeps track of the processes that a project starts, so that none outlives the run it belongs to.

A killed launcher or DVC leaves its stage running. So each process is written down with its owner, and the next run
ends those whose owner is gone. A process is known by its id and its start time, since ids are reused.
"""

import json
import os
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import IO

import psutil

from upturn.project.layout import private_folder
from upturn.store.files import write_json

GRACE_SECONDS = 5.0
Identity = tuple[int, float]


def _identity(process: psutil.Process) -> Identity:
    return process.pid, process.create_time()


def _alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:
        return False


def _find(identity: Identity) -> psutil.Process | None:
    with suppress(psutil.Error):
        process = psutil.Process(identity[0])
        if abs(process.create_time() - identity[1]) < 1.5 and _alive(process):  # The clock's idea of boot time drifts.
            return process
    return None


def end(process: psutil.Process) -> None:
    """End a process and all its descendants: politely, then not."""
    family = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for member in family:
            with suppress(psutil.Error):
                stop(member)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_alive, family)) and time.monotonic() < deadline:
            time.sleep(0.02)


@contextmanager
def registered(process: psutil.Process, owner: psutil.Process) -> Iterator[None]:
    entry = private_folder() / "processes" / f"{process.pid}.json"
    write_json(entry, {"host": os.uname().nodename, "process": _identity(process), "owner": _identity(owner)})
    try:
        yield
    finally:
        entry.unlink(missing_ok=True)


def end_orphans() -> None:
    for entry in sorted((private_folder() / "processes").glob("[0-9]*.json")):
        with suppress(FileNotFoundError):
            known = json.loads(entry.read_bytes())
            if known["host"] == os.uname().nodename and not _find(known["owner"]):
                if orphan := _find(known["process"]):
                    end(orphan)
                entry.unlink()


def starter() -> psutil.Process:
    """The process that started this one, looking past the shell in which DVC runs a command."""
    parents = psutil.Process().parents()
    with suppress(psutil.Error):
        if len(parents) > 1 and "-c" in parents[0].cmdline() and parents[0].name().endswith("sh"):
            return parents[1]
    return parents[0] if parents else psutil.Process()


@contextmanager
def child(
    command: Sequence[str], environment: Mapping[str, str], log: IO[bytes] | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    """A process that ends with the block. It gets no signal from the terminal: this process decides when it stops."""
    process = subprocess.Popen(
        command, env=environment, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
    )
    handle = psutil.Process(process.pid)
    with registered(handle, psutil.Process()):
        try:
            yield process
        finally:
            end(handle)
            process.wait()
