"""A killed DVC leaves its stage running. So each stage is written down with its starter, and the next run ends it."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from upturn.processes import end, find, identity
from upturn.project.layout import home_folder
from upturn.store.files import write_json


@contextmanager
def registered() -> Iterator[None]:
    entry = home_folder() / "processes" / f"{os.getpid()}.json"
    pair = {"process": identity(psutil.Process()), "owner": identity(_starter())}
    write_json(entry, {"host": os.uname().nodename, **pair})
    try:
        yield
    finally:
        entry.unlink(missing_ok=True)


def end_orphans() -> None:
    for entry in sorted((home_folder() / "processes").glob("[0-9]*.json")):
        with suppress(FileNotFoundError):
            known = json.loads(entry.read_bytes())
            if known["host"] == os.uname().nodename and not find(known["owner"]):
                if orphan := find(known["process"]):
                    end(orphan, grace=0)  # Given time, it would cancel work on a pool that the next run can take over.
                entry.unlink()


def _starter() -> psutil.Process:
    """The process that started this one, looking past the shell in which DVC runs a command."""
    parents = psutil.Process().parents()
    with suppress(psutil.Error):
        if len(parents) > 1 and "-c" in parents[0].cmdline() and parents[0].name().endswith("sh"):
            return parents[1]
    return parents[0] if parents else psutil.Process()
