"""What all flows share. Prefect records the work and can cancel it, but an outage of its server stops nothing."""

import logging
import os
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from math import inf
from pathlib import Path
from typing import Any

from upturn.errors import Outage, UpturnError, without_passwords
from upturn.processes import child
from upturn.project.layout import project_name
from upturn.project.orchestration.server import API_URL

BEAT, LOGGER = "upturn.beat", "upturn.output"
BEAT_SECONDS = 2.0
MAX_LINE_CHARS, LINES_PER_CALL, LINES_KEPT = 10_000, 200, 20_000


class Withdrawn(UpturnError):
    """The flow run was cancelled, or was taken for dead."""

    def __init__(self, state: Any) -> None:
        super().__init__(f"the Prefect flow run is {state.name.lower()}")
        self.state = state

    def final_state(self) -> Any:
        from prefect.states import Cancelled, Crashed

        return (Crashed if self.state.is_crashed() else Cancelled)(message=self.state.message)


def prefect_client() -> Any:
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")  # Errors are raised, and printed once.
    from prefect import get_client

    return get_client(sync_client=True)


@contextmanager
def blaming_prefect() -> Iterator[None]:
    import httpx

    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Outage(f"the Prefect server fails: {without_passwords(error)}; see {API_URL}") from None


def end_without_tracebacks() -> None:
    """On a worker, Prefect logs a returned state other than Completed as an unexpected exception."""
    from prefect.exceptions import CancelledRun, CrashedRun, FailedRun

    def is_news(record: logging.LogRecord) -> bool:
        return not (record.exc_info and isinstance(record.exc_info[1], CancelledRun | CrashedRun | FailedRun))

    logging.getLogger("prefect.flow_runs").addFilter(is_news)


def as_flow(kind: str, run_name: str, work: Callable[[], None]) -> None:
    """Do the work as a flow run if a Prefect server is known, and directly otherwise."""
    if not os.environ.get(API_URL):
        work()
        return
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
    from prefect import flow, tags

    outcome: list[Exception | None] = []

    def recorded() -> Any:
        try:
            work()
        except Exception as error:
            outcome.append(error)
            if isinstance(error, Withdrawn):
                return error.final_state()
            raise
        outcome.append(None)
        return None

    try:
        with tags(project_name()):  # DVC stands between the flows, so only a tag can tie them together.
            flow(recorded, name=f"upturn-{kind}", flow_run_name=run_name, persist_result=False)()
    except Exception as error:
        if not any(outcome):
            print(f"Warning: Prefect did not record {run_name}: {without_passwords(error)}", file=sys.stderr)
    if not outcome:
        work()
    elif outcome[0]:
        raise outcome[0]


@dataclass(frozen=True)
class Ending:
    status: int  # Negative: the signal that killed it.
    last_line: str


def supervise(
    command: Sequence[str],
    environment: Mapping[str, str],
    *,
    folder: Path | None = None,
    relay: bool = False,
    hours: float = inf,
) -> Ending:
    """Run a child for the current flow run: give signs of life, and end it if the run is withdrawn.

    With `relay`, its output goes to the flow run's log as well.
    """
    run_id = _current_run()
    output, deadline = _Relay(run_id), time.monotonic() + hours * 3600
    # The child's own flow runs are not this one.
    variables = {name: value for name, value in environment.items() if not name.startswith("PREFECT__")}
    with child(command, variables, subprocess.PIPE if relay else None, folder=folder) as process:
        reader = threading.Thread(target=output.read, args=(process.stdout or (),), daemon=True)
        reader.start()
        if run_id:
            with prefect_client() as client:
                for beat in count():
                    output.send(client)
                    _beat(client, run_id, beat)
                    if time.monotonic() > deadline:
                        raise UpturnError(f"it was stopped at its limit of {hours:g} hours, after: {output.last_line}")
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(BEAT_SECONDS)
                        reader.join(BEAT_SECONDS)
                        output.send(client)
                        break
        return Ending(process.wait(), output.last_line)


def _current_run() -> Any:
    if not os.environ.get(API_URL):
        return None
    from prefect.context import FlowRunContext

    return context.flow_run.id if (context := FlowRunContext.get()) else None


def _beat(client: Any, run_id: Any, beat: int) -> None:
    try:
        client.update_flow_run_labels(run_id, {BEAT: beat})
        state = client.read_flow_run(run_id).state
    except Exception:  # The server may come back.
        return
    if state.is_final() or state.is_cancelling():
        raise Withdrawn(state)


class _Relay:
    """Unlike Prefect's own handler, it holds lines through an outage, and has sent them all before the run ends."""

    def __init__(self, run_id: Any) -> None:
        self.run_id, self.last_line = run_id, ""
        self._waiting: deque[tuple[datetime, str]] = deque(maxlen=LINES_KEPT)
        self._sending: list[tuple[datetime, str]] = []

    def read(self, lines: Iterable[bytes]) -> None:
        stamp = datetime.now(UTC)
        for raw in lines:
            if line := raw.decode("utf-8", "replace").replace("\0", "").rstrip()[:MAX_LINE_CHARS]:
                stamp = max(datetime.now(UTC), stamp + timedelta(milliseconds=1))  # Readers go on from a time.
                self.last_line = line
                self._waiting.append((stamp, line))
                with suppress(OSError):
                    print(line, flush=True)

    def send(self, client: Any) -> None:
        from prefect.client.schemas.actions import LogCreate

        with suppress(Exception):
            while self._sending or self._waiting:
                while self._waiting and len(self._sending) < LINES_PER_CALL:
                    self._sending.append(self._waiting.popleft())
                fixed = {"name": LOGGER, "level": 20, "flow_run_id": self.run_id}
                client.create_logs([LogCreate(timestamp=at, message=line, **fixed) for at, line in self._sending])
                self._sending = []
