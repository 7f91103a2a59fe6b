"""Runs read-only queries, bounded in time, rows and memory, in a pool of processes that may die."""

import marshal
import signal
import subprocess
import sys
import weakref
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.envs.sql import worker

Row = tuple[Any, ...]


@dataclass(frozen=True)
class Result:
    columns: list[str]
    rows: list[Row]
    error: str | None = None  # The query's own fault. A broken worker raises instead.


@dataclass(frozen=True)
class QueryLimits:
    seconds: float = 30.0
    steps: int = 100_000_000
    rows: int = 200_000
    megabytes: int = 512


class Executor:
    """Safe to call from many threads, each of which gets a worker. Workers keep no state that a query can change."""

    def __init__(self, limits: QueryLimits) -> None:
        self.limits = limits
        self._idle: list[subprocess.Popen[bytes]] = []
        weakref.finalize(self, _end_all, self._idle)

    def run(self, database: Path, sql: str) -> Result:
        limits = self.limits
        request = (limits.seconds, database.absolute().as_uri(), sql, limits.steps, limits.rows, limits.megabytes)
        process = self._take()
        assert process.stdin and process.stdout
        try:
            process.stdin.write(marshal.dumps(request))
            process.stdin.flush()
            reply = marshal.loads(marshal.load(process.stdout))
        except (EOFError, BrokenPipeError):
            status = process.wait()
            _end_all([process])
            if status == -signal.SIGALRM:
                return Result([], [], "the query takes too long")
            raise RuntimeError(f"the SQL worker ended with status {status}") from None
        except BaseException:
            _end_all([process])
            raise
        self._idle.append(process)
        return Result(*reply)

    def _take(self) -> subprocess.Popen[bytes]:
        with suppress(IndexError):
            return self._idle.pop()
        command = [sys.executable, "-I", "-S", worker.__file__]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def close(self) -> None:
        _end_all(self._idle)


def _end_all(processes: list[subprocess.Popen[bytes]]) -> None:
    while processes:
        with suppress(BrokenPipeError), processes.pop() as process:
            process.kill()
