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
GPU_FULL = (
    "the GPU's memory is full; set trainer.checkpoint_activations, "
    "or lower model.pass_tokens, episode.max_tokens or sampler.gpu_share"
)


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


def _shortage(error: Exception) -> UpturnError | None:
    if type(error).__name__ == "OutOfMemoryError":  # PyTorch's, which is not imported for this.
        return UpturnError(GPU_FULL)
    return UpturnError(DISK_FULL) if is_disk_full(error) else None


def exit_with(main: Callable[[], None], stage: str | None = None) -> None:
    status = os.environ.get(STATUS_FILE) if stage else None

    def write_status(message: str, code: int = 1) -> None:
        if status:
            with suppress(OSError):
                write_report(Path(status), {"stage": stage, "exit_code": code, "message": message})

    write_status("it was killed, and may have run out of memory")  # In that case there is no later chance to say so.
    try:
        main()
    except KeyboardInterrupt:
        write_status("it was interrupted")
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        known = error if isinstance(error, UpturnError) else _shortage(error)
        if known is None:
            write_status(f"{type(error).__name__}: {error}")
            raise
        write_status(str(known), known.exit_code)
        if not isinstance(known, Reported):
            print(f"Error: {known}", file=sys.stderr)
        sys.exit(known.exit_code)
    if status:
        Path(status).unlink(missing_ok=True)
