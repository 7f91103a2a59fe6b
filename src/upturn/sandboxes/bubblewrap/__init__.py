"""The default sandbox: Linux namespaces, set up by bubblewrap."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

from pydantic import Field

from upturn.errors import InputError
from upturn.sandboxes import Sandbox, piped
from upturn.sandboxes.bubblewrap.mounts import PATH, python_mounts, read_only, system_mounts
from upturn.sandboxes.bubblewrap.syscalls import seccomp_filter

NOBODY = 65534
# No --die-with-parent: that follows the thread which started it. The keeper ends when its input closes.
APART = ["--unshare-all", "--unshare-user", "--as-pid-1", "--new-session", "--hostname", "sandbox", "--cap-drop", "ALL"]
# A shared map of /dev/zero is memory that no limit counts. /dev/full reads the same, and cannot be mapped.
DEVICES = ["--dev", "/dev", "--dev-bind", "/dev/full", "/dev/zero"]
ONE_FORK = "import os; os.fork()"
AS_NOBODY = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups", "--inh-caps=-all"]


class Bubblewrap(Sandbox):
    """No network, and nothing to see but the system's programs, one Python and the folders in `show`."""

    python: str = Field(default="bare", min_length=1, description="bare, upturn with its packages, or a path")
    show: list[str] = Field(default=[], description="files and folders that programs may read")

    def launch(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        if not (bwrap := shutil.which("bwrap")):
            raise InputError(self.refusal("bwrap is not installed"))
        if not (rules := seccomp_filter()):
            raise InputError(self.refusal("upturn's filter of system calls is for x86-64 and ARM64"))
        python, mounts = self._view()
        # Set inside the user namespace, the limit counts this sandbox alone. The keeper is one process more.
        inside = ["prlimit", f"--nproc={self.processes + 1}", "choom", "-n", "1000", "--", python, *arguments]
        with ExitStack() as stack:
            filtered, sink = _pipe(stack)
            sink.write(rules)
            sink.close()
            command = [bwrap, *APART, *mounts, "--seccomp", str(filtered.fileno())]
            if _can_become_nobody():
                return _start_as_nobody(command, inside, filtered.fileno())
            return piped([*command, *inside], env={"PATH": PATH}, pass_fds=[filtered.fileno()])

    def check(self) -> None:
        super().check()
        alone = self.model_copy(update={"seconds": 60.0, "output": 10_000, "processes": 1})
        if "BlockingIOError" not in alone.run(["python", "-S", "-c", ONE_FORK]).stderr:
            raise InputError(self.refusal("the kernel does not limit its processes; run upturn as another user"))

    def _view(self) -> tuple[str, list[str]]:
        python, mounts = python_mounts(self.python)
        scratch = ["--perms", "1777", "--size", str(self.disk * 2**20), "--tmpfs"]
        view = [*system_mounts(), "--proc", "/proc", *DEVICES, *scratch, "/dev/shm", *scratch, "/tmp", *mounts]
        for name in self.show:
            if not (path := Path(os.path.abspath(Path(name).expanduser()))).exists():  # noqa: PTH100  Links stay.
                raise InputError(f"sandbox.show: {name}: no such file or folder")
            view += read_only(path)
        return python, [*view, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/tmp"]

    def refusal(self, cause: str) -> str:
        return (
            f"model-written code needs a sandbox, and bubblewrap does not work here ({cause}). Install bubblewrap 0.8 "
            "or later and allow user namespaces, or run that code with all your own rights by setting sandbox: unsafe"
        )


def _pipe(stack: ExitStack) -> tuple[BinaryIO, BinaryIO]:
    source, sink = os.pipe()
    return stack.enter_context(os.fdopen(source, "rb")), stack.enter_context(os.fdopen(sink, "wb", buffering=0))


@cache
def _ranges(kind: str) -> list[tuple[int, int]]:
    """The first and the number of the ids that exist here."""
    lines = map(str.split, Path(f"/proc/self/{kind}_map").read_text().splitlines())
    return [(int(first), int(count)) for first, _, count in lines]


def _can_become_nobody() -> bool:
    exists = (any(first <= NOBODY < first + count for first, count in _ranges(kind)) for kind in ("uid", "gid"))
    return os.geteuid() == 0 and all(exists)


def _start_as_nobody(command: list[str], inside: list[str], rules: int) -> subprocess.Popen[bytes]:
    """The kernel exempts root from the limit on processes, but only root may be able to reach the Python to mount.

    So root sets the sandbox up, and then becomes nobody. bwrap would map just one user, so we write the maps.
    """
    with ExitStack() as stack:
        (news, telling), (waiting, release) = _pipe(stack), _pipe(stack)
        pause = ["--info-fd", str(telling.fileno()), "--userns-block-fd", str(waiting.fileno())]
        rights = ["--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        passed = [rules, telling.fileno(), waiting.fileno()]
        process = piped([*command, *pause, *rights, *AS_NOBODY, *inside], env={"PATH": PATH}, pass_fds=passed)
        telling.close()
        with suppress(ValueError, OSError):  # Then bwrap or setpriv fails, and says why.
            pid = json.load(news)["child-pid"]
            for kind in ("uid", "gid"):
                same = "".join(f"{first} {first} {count}\n" for first, count in _ranges(kind))
                Path(f"/proc/{pid}/{kind}_map").write_text(same)
        release.write(b"\n")
        return process
