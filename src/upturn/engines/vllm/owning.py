"""vLLM servers that upturn starts. Under `upturn run` they pass from stage to stage, and else each has its own."""

import atexit
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil

from upturn.engines.gpus import VISIBLE
from upturn.engines.vllm.server import Server, Serving, environment_for
from upturn.errors import UpturnError
from upturn.processes import alive, child, end, find, identity, last_words
from upturn.settings import SamplerSettings
from upturn.store.files import read_report, write_report

KEEPER = "UPTURN_KEPT_SERVERS"  # A folder, with a pipe that stays open for as long as they are wanted.
PIPE, RECORD = "pipe", "server.json"
# Becomes the command, beside a shell that kills the whole process group once its input has ended.
WATCHED = ("/bin/sh", "-c", 'exec 3<&0; (read line <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-', "sh")


class OwnServer(Server):
    """It listens on a socket in a private folder, because its routes for weights take no key."""

    def __init__(self, command: Sequence[str], seconds: float, gpus: Sequence[str] = (), folder: Path | None = None):
        self.command, self.gpus, self._running = list(command), list(gpus), ExitStack()
        self._temporary = TemporaryDirectory(prefix="upturn-")
        self.folder = folder or Path(self._temporary.name)
        self.socket, self.log = self.folder / "socket", self.folder / "log"
        self.process: psutil.Process | None = None
        super().__init__("http://localhost", seconds, str(self.socket))

    def ready(self) -> None:
        if not (self.process and alive(self.process)):
            self.give_up()
            print("Starting vLLM" + f" on GPU {','.join(self.gpus)}" * bool(self.gpus), file=sys.stderr)
            command = [*self.command, "--uds", str(self.socket)]
            variables = environment_for(command) | ({VISIBLE: ",".join(self.gpus)} if self.gpus else {})
            self.process = self._start(command, variables)
        deadline = time.monotonic() + self.seconds
        while not self._answers():
            if (ended := not alive(self.process)) or time.monotonic() > deadline:
                self.give_up()
                cause = "ended as it started" if ended else f"did not start in {self.seconds:g} s (sampler.seconds)"
                raise UpturnError(f"vLLM {cause}.{self.last_words()}")
            time.sleep(0.2)

    def give_up(self) -> None:
        self._running.close()
        self.process = None
        self.socket.unlink(missing_ok=True)

    def last_words(self) -> str:
        return last_words(self.log)

    def _start(self, command: list[str], variables: dict[str, str]) -> psutil.Process:
        log = self._running.enter_context(self.log.open("wb"))
        return psutil.Process(self._running.enter_context(child(command, variables, log)).pid)


class KeptServer(OwnServer):
    """It takes over what an earlier stage has left in its folder, if that was started in the same way."""

    def __init__(self, command: Sequence[str], seconds: float, gpus: Sequence[str], folder: Path) -> None:
        super().__init__(command, seconds, gpus, folder)
        if (folder / RECORD).exists():
            left = read_report(folder / RECORD)
            if (left["command"], left["gpus"]) == (self.command, self.gpus):
                self.process = find(left["process"])

    def give_up(self) -> None:
        _end_kept(self.folder)
        super().give_up()

    def _start(self, command: list[str], variables: dict[str, str]) -> psutil.Process:
        self.folder.mkdir(exist_ok=True)
        with os.fdopen(os.open(self.folder.with_name(PIPE), os.O_RDONLY | os.O_NONBLOCK)) as pipe:
            os.set_blocking(pipe.fileno(), True)
            with self.log.open("wb") as log:
                streams = {"stdin": pipe, "stdout": log, "stderr": log}
                self._child = subprocess.Popen([*WATCHED, *command], env=variables, start_new_session=True, **streams)  # type: ignore[call-overload]
        process = psutil.Process(self._child.pid)
        write_report(self.folder / RECORD, {"process": identity(process), "command": self.command, "gpus": self.gpus})
        return process


@contextmanager
def keeping_servers() -> Iterator[dict[str, str]]:
    """Children that get these variables leave their servers running, until the block or this process ends."""
    with TemporaryDirectory(prefix="upturn-") as name:
        os.mkfifo(Path(name, PIPE))
        pipe = os.open(Path(name, PIPE), os.O_RDWR)
        try:
            yield {KEEPER: name}
        finally:
            for folder in Path(name).glob("*/"):
                _end_kept(folder)
            os.close(pipe)


def _end_kept(folder: Path) -> None:
    if (record := folder / RECORD).exists():
        known = read_report(record)["process"]
        if process := find(known):
            end(process)
        else:  # It has crashed, and its workers may still hold a GPU. The watching shell has kept the group's id taken.
            with suppress(OSError):
                os.killpg(known[0], signal.SIGKILL)
        record.unlink()


_own: list[OwnServer] = []  # Starting takes a minute or more, so a process's policies share them.


def servers_for(settings: SamplerSettings, serving: Serving, gpus: Sequence[list[str]] = ()) -> Sequence[Server]:
    """`gpus` are those of each replica."""
    if settings.url:
        return [Server(settings.url, settings.seconds)]
    command, places = serving.command(settings), gpus or [[]] * settings.replicas
    if [(server.command, server.gpus) for server in _own] != [(command, own) for own in places]:
        end_own_servers()
        for number, own in enumerate(places):
            if keeper := os.environ.get(KEEPER):
                _own.append(KeptServer(command, settings.seconds, own, Path(keeper, str(number))))
            else:
                _own.append(OwnServer(command, settings.seconds, own))
    return list(_own)


@atexit.register
def end_own_servers() -> None:
    while _own:
        if not isinstance(server := _own.pop(), KeptServer):
            server.give_up()
