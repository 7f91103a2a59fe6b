"""The process that starts servers, and leaves nothing of one behind once its episode, or upturn, has ended.

It is run as a script, perhaps by the server's own interpreter, so it imports only the standard library. For each
server it is sent three sockets: a leash, and the server's input and output. The order comes down the leash. When the
leash closes the server is ended; once nothing of it is left, its last words go back up the leash.
"""

import atexit
import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import time
import traceback
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

GRACE_SECONDS = 1.0  # After the end of its input, and again after SIGTERM.
KEPT_BYTES = 2000  # Of the server's standard error.
SET_CHILD_SUBREAPER = 36


def main(preloaded: list[str]) -> None:
    for module in preloaded:
        with suppress(Exception):  # Which of them there are depends on the SDK's version.
            importlib.import_module(module)
    gc.freeze()  # Or each fork would copy every page at its first collection.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    with socket.socket(fileno=os.dup(0)) as control:
        while sockets := socket.recv_fds(control, 1, 3)[1]:
            if not os.fork():
                try:
                    control.close()
                    keep(*sockets)
                finally:
                    os._exit(0)
            for descriptor in sockets:
                os.close(descriptor)


def keep(leash: int, stdin: int, stdout: int) -> None:
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with suppress(AttributeError):  # On Linux, orphans become our children, even if they have left the group.
        ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with os.fdopen(leash, "rb", closefd=False) as orders:
        order = json.loads(orders.readline())
    log, stderr = os.pipe()
    if not (server := os.fork()):
        for standard, descriptor in enumerate((stdin, stdout if order["stdio"] else stderr, stderr)):
            os.dup2(descriptor, standard)
        for descriptor in (leash, stdin, stdout, log, stderr):
            os.close(descriptor)
        serve(order)
    for descriptor in (stdin, stdout, stderr):
        os.close(descriptor)
    os.write(leash, watch(server, leash, log, order["stdio"]))


def watch(server: int, leash: int, log: int, stdio: bool) -> bytes:
    said, watched, released = b"", [leash, log], float("inf")
    warning = GRACE_SECONDS if stdio else 0.0  # An HTTP server does not notice the end of its input.
    warned = False
    while not (ending := os.waitpid(server, os.WNOHANG))[0] and time.monotonic() < released + warning + GRACE_SECONDS:
        ready = select.select(watched, [], [], 0.5 if len(watched) == 2 else 0.005)[0]
        if log in ready:
            if not (more := os.read(log, 1 << 16)):
                watched.remove(log)
            said = (said + more)[-KEPT_BYTES:]
        if leash in ready:
            watched.remove(leash)
            released = time.monotonic()
        if not warned and time.monotonic() >= released + warning:
            warned = True
            with suppress(OSError):
                os.killpg(server, signal.SIGTERM)
    sweep(server)
    os.set_blocking(log, False)
    with suppress(BlockingIOError):
        said = (said + os.read(log, 1 << 16))[-KEPT_BYTES:]
    status = os.waitstatus_to_exitcode(ending[1]) if ending[0] and not warned else None
    return json.dumps({"status": status, "said": said.decode(errors="replace")}).encode()


def sweep(group: int) -> None:
    with suppress(OSError):
        os.killpg(group, signal.SIGKILL)
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for stat in Path("/proc").glob("[0-9]*/stat"):
                    with suppress(OSError, IndexError):
                        if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                            os.kill(int(stat.parent.name), signal.SIGKILL)
                time.sleep(0.005)


def serve(order: dict[str, Any]) -> NoReturn:
    status = 0
    try:
        os.setsid()
        os.chdir(order["folder"])
        os.environ.clear()
        os.environ.update(order["env"])
        if not order["fork"]:
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            os.execv(order["command"][0], order["command"])
        run_python(order["command"][1:])
    except SystemExit as leaving:
        if not isinstance(leaving.code, int | None):
            print(leaving.code, file=sys.stderr)
        status = leaving.code if isinstance(leaving.code, int) else int(leaving.code is not None)
    except BaseException:
        traceback.print_exc()
        status = 1
    atexit._run_exitfuncs()
    with suppress(OSError, ValueError):
        sys.stdout.flush()
    os._exit(status)  # Python's own way out takes longer than most episodes.


def run_python(arguments: list[str]) -> None:
    """As `python script.py ...` or `python -m module ...` does."""
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):  # Ours remember that their files could seek.
        mode, errors = "w" if descriptor else "r", "backslashreplace" if descriptor else "strict"
        stream = os.fdopen(descriptor, mode, 1 if name == "stderr" else -1, "utf-8", errors, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    is_module = arguments[0] == "-m"
    sys.argv = arguments[is_module:]
    sys.path.insert(0, str(Path.cwd() if is_module else Path(arguments[0]).resolve().parent))
    if is_module:
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(str(Path(arguments[0]).absolute()), run_name="__main__")


if __name__ == "__main__":
    del sys.path[0]  # This folder, whose modules would hide the server's own.
    main(sys.argv[1:])
