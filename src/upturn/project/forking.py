"""Stages start from a copy of a process that has already imported PyTorch and Prefect, which saves seconds on each.

DVC still runs each stage's command. That hands its folder, variables, streams and signals over, and ends as the copy
does. If it is killed, so is the copy.
"""

import json
import os
import runpy
import secrets
import select
import signal
import socket
import struct
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

VARIABLE = "UPTURN_STAGE_SOCKET"
IMPORTED = (
    "upturn.project.errands",
    "upturn.project.launcher",
    "upturn.loop",
    "upturn.evaluation.exam",
    "upturn.training.sft",
)
GPU_DEVICES = ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")  # A copy cannot use a driver that an import has opened.


@contextmanager
def warm_start() -> Iterator[dict[str, str]]:
    """Yields the variables that lead stages to it."""
    from upturn.processes import child, with_own_python

    if sys.platform != "linux" or any(Path(device).exists() for device in GPU_DEVICES):
        yield {}
        return
    name = f"upturn-{secrets.token_hex(16)}"
    with child([sys.executable, "-m", __name__, name], with_own_python(), grace=0):
        yield {VARIABLE: name}


def hand_over(module: str) -> None:
    """Have a copy run `module` with this process's arguments, and exit. It returns if there is none to be had."""
    if not (name := os.environ.pop(VARIABLE, None)):
        return
    request = {"module": module, "arguments": sys.argv, "folder": str(Path.cwd()), "variables": dict(os.environ)}
    with socket.socket(socket.AF_UNIX) as line, line.makefile("rb") as replies:
        try:
            line.connect(f"\0{name}")
            if not _is_own(line):
                return
            socket.send_fds(line, [b" "], [0, 1, 2])
            line.sendall(json.dumps(request).encode() + b"\n")
            if not (copy := replies.readline()):  # It died before it began.
                return
        except OSError:
            return

        def pass_on(number: int, _: object) -> None:
            with suppress(ProcessLookupError):
                os.kill(int(copy), number)

        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, pass_on)
        status = int(replies.readline() or -signal.SIGKILL)
    sys.exit(status if status >= 0 else 128 - status)


def _is_own(line: socket.socket) -> bool:
    """Any user of the machine can reach an abstract socket."""
    _, user, _ = struct.unpack("iII", line.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    return bool(user == os.geteuid())


def _has_changed_since(moment: float) -> bool:
    """Whether upturn has been edited or upgraded."""
    return any(file.stat().st_ctime > moment for file in Path(__file__).parents[1].rglob("*.py"))


def _serve(name: str) -> NoReturn:
    from upturn.processes import collect_garbage_rarely
    from upturn.project.orchestration.server import API_URL
    from upturn.project.quiet import stop_telemetry

    started = time.time()
    (door := socket.socket(socket.AF_UNIX)).bind(f"\0{name}")
    door.listen()
    stop_telemetry()
    collect_garbage_rarely()
    for module in IMPORTED:
        import_module(module)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        line, _ = door.accept()
        if _has_changed_since(started):  # A copy would run the old code, and its output pass for that of the new.
            sys.exit()
        if not _is_own(line):
            line.close()
            continue
        streams = socket.recv_fds(line, 1, 3)[1]
        with line.makefile("rb") as requests:
            text = requests.readline()
        if text.endswith(b"\n"):
            os.environ.update((request := json.loads(text))["variables"])
            if API_URL in os.environ:  # Not earlier, since it reads its server's address as it is imported.
                os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
                import_module("prefect.flow_engine")
            if not os.fork():
                door.close()
                _branch(line, streams)
                os.chdir(request["folder"])
                sys.argv, sys.path[0] = request["arguments"], request["folder"]
                runpy.run_module(request["module"], run_name="__main__")
                sys.exit()
        line.close()
        for stream in streams:
            os.close(stream)


def _branch(line: socket.socket, streams: list[int]) -> None:
    """It returns in the process that is to work. Its parent stays, to tell the caller how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    if not (worker := os.fork()):
        line.close()
        return
    with suppress(OSError):
        line.sendall(b"%d\n" % worker)
    while not (ended := os.waitpid(worker, os.WNOHANG))[0]:
        if select.select([line], [], [], 0.02)[0]:  # The caller is gone.
            os.kill(worker, signal.SIGKILL)
    with suppress(OSError):
        line.sendall(b"%d\n" % os.waitstatus_to_exitcode(ended[1]))
    os._exit(0)


if __name__ == "__main__":
    _serve(sys.argv[1])
