"""Server processes: a new one for each episode, in that episode's folder."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import weakref
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from upturn.processes import allow_many_files, search_path

MAX_MESSAGE_BYTES = 2**24
INHERITED = ("HOME", "LANG", "LC_ALL", "LOGNAME", "SHELL", "TERM", "USER")
# What a Python server would otherwise import in every episode, under the names of the SDK's versions 1 and 2.
PRELOADED = (
    "mcp.server.mcpserver",
    "mcp.server.fastmcp",
    "anyio._backends._asyncio",
    "jsonschema",
    "rich.logging",
    "pkgutil",
    "uvicorn.lifespan.on",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
)


class ServerFailure(Exception):
    """A server crashed, flooded or could not be reached. That says nothing about the policy."""


def base_environment() -> dict[str, str]:
    inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
    return inherited | {"PATH": search_path(), "PYTHONHASHSEED": "0"}


@dataclass(frozen=True)
class Process:
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    ended: asyncio.Task[bytes]  # Done once nothing of it is left.

    def last_words(self) -> str:
        """Empty unless it has ended by itself, and badly."""
        report = json.loads(self.ended.result() or "{}") if self.ended.done() else {}
        lines = [line.strip() for line in report.get("said", "").splitlines() if line.strip()]
        return f"it ended with status {report['status']}: {' '.join(lines[-3:])}" if report.get("status") else ""


class Launcher:
    """Has one keeper for each interpreter. A keeper ends when its socket closes, so also when this process dies."""

    def __init__(self, *, fork: bool) -> None:
        self.fork = fork
        self._keepers: dict[tuple[str, bool], tuple[subprocess.Popen[bytes], socket.socket]] = {}
        weakref.finalize(self, _dismiss, self._keepers)

    def close(self) -> None:
        _dismiss(self._keepers)

    @asynccontextmanager
    async def start(
        self, command: Sequence[str], env: Mapping[str, str], folder: Path, *, stdio: bool
    ) -> AsyncIterator[Process]:
        environment = base_environment() | dict(env)
        if not (program := shutil.which(command[0], path=environment["PATH"])):
            raise ServerFailure(f"there is no program {command[0]}")
        fork = self.fork and _is_plain_python(command, env)
        pairs = [socket.socketpair() for _ in range(3)]
        socket.send_fds(self._keeper(program if fork else sys.executable, fork), [b"."], [b.fileno() for _, b in pairs])
        for _, theirs in pairs:
            theirs.close()
        streams = [await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES) for ours, _ in pairs]
        (news, leash), (_, stdin), (stdout, unused) = streams
        order = {"command": [program, *command[1:]], "env": environment, "folder": str(folder)}
        leash.write(json.dumps(order | {"fork": fork, "stdio": stdio}).encode() + b"\n")
        ended = asyncio.create_task(news.read())
        try:
            yield Process(stdin, stdout, ended)
        finally:
            stdin.transport.abort()
            with suppress(OSError):
                leash.write_eof()
            try:
                await asyncio.wait([ended])
            finally:
                leash.close()
                unused.close()

    def _keeper(self, python: str, fork: bool) -> socket.socket:
        if (python, fork) not in self._keepers or self._keepers[python, fork][0].poll() is not None:
            allow_many_files()  # Each server takes three sockets.
            ours, theirs = socket.socketpair()
            with theirs:
                keeper = subprocess.Popen(
                    [python, str(Path(__file__).with_name("keeper.py")), *(PRELOADED if fork else ())],
                    stdin=theirs.fileno(),
                    stdout=subprocess.DEVNULL,
                    env=base_environment(),
                    cwd="/",
                    start_new_session=True,
                )
            self._keepers[python, fork] = keeper, ours
        return self._keepers[python, fork][1]


def _is_plain_python(command: Sequence[str], env: Mapping[str, str]) -> bool:
    """A script or a module, with no flag or variable that only a new interpreter would heed."""
    runs_code = len(command) > 1 and (command[1].endswith(".py") or (command[1] == "-m" and len(command) > 2))
    is_python = re.fullmatch(r"python(3(\.\d\d)?)?", Path(command[0]).name)
    return bool(is_python and runs_code) and not any(name.startswith(("PYTHON", "LD_", "DYLD_")) for name in env)


def _dismiss(keepers: dict[tuple[str, bool], tuple[subprocess.Popen[bytes], socket.socket]]) -> None:
    while keepers:
        keeper, control = keepers.popitem()[1]
        control.close()
        keeper.kill()  # It holds nothing. Its forks mind their servers by themselves.
        keeper.wait()
