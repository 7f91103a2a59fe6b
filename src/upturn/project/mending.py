"""DVC rewrites two files in place, and trusts the process ids in one. After a crash, either can stop every run."""

import json
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from upturn.processes import CLOCK_DRIFT_SECONDS, alive
from upturn.project.layout import LOCK, private_folder
from upturn.project.locks import Busy, locked

CLAIMS = Path(".dvc/tmp/rwlock")  # Which process is using which output.
BLOCK_BYTES = 512


def damaged_lock() -> Path:
    """It is there until a whole run has rebuilt `dvc.lock`."""
    return private_folder() / LOCK.name


def mend_dvc() -> None:
    """It does nothing beside a DVC that is at work."""
    if not CLAIMS.parent.is_dir():
        return
    # DVC holds this lock except while a stage runs, and has claims while one does.
    with suppress(Busy), locked(CLAIMS.with_name("lock"), ""):
        if CLAIMS.exists() and _has_a_live_owner():
            return
        CLAIMS.unlink(missing_ok=True)
        if LOCK.exists() and _is_cut_short(LOCK.read_bytes()):
            kept = LOCK.replace(damaged_lock())
            print(f"Warning: {LOCK} is cut short, and is moved to {kept}. DVC's cache has its stages.", file=sys.stderr)


def _has_a_live_owner() -> bool:
    """DVC takes a zombie for alive, and after a reboot any process that has the same id."""
    written = CLAIMS.stat().st_mtime + CLOCK_DRIFT_SECONDS
    try:
        claims = {"read": {}, "write": {}} | json.loads(CLAIMS.read_bytes())
    except ValueError:
        return False
    for owner in [*claims["write"].values(), *(reader for readers in claims["read"].values() for reader in readers)]:
        with suppress(psutil.Error):
            if alive(process := psutil.Process(owner["pid"])) and process.create_time() < written:
                return True
    return False


def _is_cut_short(text: bytes) -> bool:
    """A full disk or a power cut leaves whole blocks, or zeros. What a user breaks in a merge is theirs to mend."""
    return text.endswith(b"\0") or (len(text) % BLOCK_BYTES == 0 and not text.endswith(b"\n"))
