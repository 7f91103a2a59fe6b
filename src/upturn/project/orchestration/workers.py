"""`upturn worker`: a Prefect process worker with GPUs of its own, which is started again if it ends."""

import fcntl
import os
import secrets
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from upturn.engines.gpus import VISIBLE, visible_gpus
from upturn.errors import UpturnError
from upturn.hashing import digest
from upturn.processes import child, with_own_python
from upturn.project.exits import interrupt_on_signals
from upturn.project.orchestration.deployments import ensure_pool
from upturn.project.orchestration.flows import prefect_client
from upturn.project.orchestration.server import prefect_server
from upturn.settings import SCHEDULE_POOLS

RESTART_SECONDS = 5
SCHEDULED_AT_ONCE = 6  # One trains. The others wait for it, or find that they are to be skipped.
DEFAULTS = {"PREFECT_WORKER_QUERY_SECONDS": "2", "PREFECT_WORKER_PREFETCH_SECONDS": "1"}


def run_worker(pool: str, gpus: int | None, name: str | None) -> None:
    """Never returns. A worker for stages takes one at a time, and by default one GPU if the machine has any."""
    interrupt_on_signals()
    name = name or f"{os.uname().nodename}-{secrets.token_hex(2)}"
    for_stages = not pool.startswith(SCHEDULE_POOLS)
    if gpus is None and for_stages and visible_gpus():
        gpus = 1
    with claimed_gpus(gpus or 0) as claimed, prefect_server():
        environment = DEFAULTS | with_own_python() | ({} if gpus is None else {VISIBLE: ",".join(claimed)})
        with prefect_client() as client:
            ensure_pool(client, pool)
        limit = 1 if for_stages else SCHEDULED_AT_ONCE
        options = ["--pool", pool, "--name", name, "--type", "process", "--install-policy", "never"]
        command = [sys.executable, "-m", "prefect", "worker", "start", *options, "--limit", str(limit)]
        print(f"Worker {name} serves the pool {pool}" + f" with GPU {','.join(claimed)}" * bool(claimed), flush=True)
        while True:
            # Given time, Prefect would report its runs as cancelled. Killed, they are retried on another worker.
            with child(command, environment, grace=0) as worker:
                status = worker.wait()
            print(f"Warning: Prefect's worker ended with status {status}, and is started again", file=sys.stderr)
            time.sleep(RESTART_SECONDS)


@contextmanager
def claimed_gpus(wanted: int) -> Iterator[list[str]]:
    """GPUs that no other worker on this machine has, of any project or user."""
    claimed: list[str] = []
    visible = visible_gpus() if wanted else []
    with ExitStack() as held:
        for gpu in visible:
            if len(claimed) < wanted:
                path = Path(tempfile.gettempdir(), f"upturn-gpu-{digest(gpu)}.lock")
                # Another user's file there may be opened, but not with the flag that would create it.
                lock = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | (0 if path.exists() else os.O_CREAT), 0o644)
                held.callback(os.close, lock)
                with suppress(BlockingIOError):
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    claimed.append(gpu)
        if len(claimed) < wanted:
            raise UpturnError(f"this worker needs {wanted} of {len(visible)} GPUs, but only {len(claimed)} are free")
        yield claimed
