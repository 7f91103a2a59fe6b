"""Runs read-only queries, bounded in time, rows and memory, in a pool of processes that may die."""

import marshal
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.envs.pool import Pool, Process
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
        self.limits, self._pool = limits, Pool(_start_worker)

    def run(self, database: Path, sql: str) -> Result:
        limits = self.limits
        request = (limits.seconds, database.absolute().as_uri(), sql, limits.steps, limits.rows, limits.megabytes)
        with self._pool.borrowed() as process:
            assert process.stdin and process.stdout
            try:
                process.stdin.write(marshal.dumps(request))
                process.stdin.flush()
                return Result(*marshal.loads(marshal.load(process.stdout)))
            except (EOFError, BrokenPipeError):
                if (status := process.wait()) == -signal.SIGALRM:
                    return Result([], [], "the query takes too long")
                raise RuntimeError(f"the SQL worker ended with status {status}") from None

    def close(self) -> None:
        self._pool.close()


def _start_worker() -> Process:
    command = [sys.executable, "-I", "-S", worker.__file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
