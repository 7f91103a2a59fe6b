"""How the commands in `flows/` end. DVC reports every failure as 255, so a stage also writes down its own."""

import errno
import os
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from upturn.errors import UpturnError
from upturn.store.files import write_report

STATUS_FILE = "UPTURN_STATUS_FILE"  # Set by the launcher.
NEARLY_FULL_BYTES = 2**20
DISK_FULL = "the disk is full; free some space, for example with `upturn gc`, and run again"


class Reported(UpturnError):
    """A child process failed, and has said why."""

    def __init__(self, message: str, exit_code: int = 1) -> None:
        super().__init__(message)
        self.exit_code = exit_code


def interrupt_on_signals() -> None:
    """Being told to end becomes a KeyboardInterrupt, so that what this process started is ended too."""

    def interrupt(*_: object) -> None:
        for ending in endings:  # A second signal must not cut that short.
            signal.signal(ending, lambda *_: None)
        raise KeyboardInterrupt

    endings = [s for s in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(s) is not signal.SIG_IGN]  # See nohup.
    for ending in endings:
        signal.signal(ending, interrupt)


def is_disk_full(error: BaseException) -> bool:
    """Libraries report it in errors of their own, some of which do not name the cause."""
    named = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
    return named or shutil.disk_usage(".").free < NEARLY_FULL_BYTES


def exit_with(main: Callable[[], None], stage: str | None = None) -> None:
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        expected = isinstance(error, UpturnError)
        full = not expected and is_disk_full(error)
        message, code = DISK_FULL if full else str(error), getattr(error, "exit_code", 1) if expected else 1
        if stage and (status := os.environ.get(STATUS_FILE)):
            with suppress(OSError):
                write_report(Path(status), {"stage": stage, "exit_code": code, "message": message})
        if not (expected or full):
            raise
        if not isinstance(error, Reported):
            print(f"Error: {message}", file=sys.stderr)
        sys.exit(code)
