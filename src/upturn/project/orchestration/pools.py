"""Sending a job to a work pool and waiting for it. `run_deployment` will not do: it returns normally on a failure."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, TypeVar

from upturn.errors import Outage, UpturnError, without_passwords
from upturn.hashing import digest
from upturn.installation import installation_digest
from upturn.project import layout
from upturn.project.exits import Reported, interrupt_on_signals
from upturn.project.orchestration.deployments import deploy, live_workers, unfinished_runs
from upturn.project.orchestration.flows import BEAT, LOGGER, prefect_client
from upturn.project.orchestration.server import START_SECONDS, prefect_server
from upturn.settings import WorkerSettings

T = TypeVar("T")
Errand = dict[str, Any]  # The `remote`, and the `parcel` that holds the inputs.
POLL_SECONDS = 1.0
TICK = timedelta(microseconds=500)


def run_on_pool(
    pool: str, label: str, key: str, arguments: Sequence[str], settings: WorkerSettings, errand: Errand | None = None
) -> str:
    """`key` names the work. If a run with that key is still going, this waits for it and submits nothing.

    With an `errand`, it returns the hash of the parcel that the worker has sent back.
    """
    interrupt_on_signals()
    with prefect_server(), prefect_client() as client:
        submission = _Submission(client, pool, label, digest(key, bool(errand)), settings)
        tries_left = settings.retries
        while True:
            try:
                state = submission.wait(_patiently(lambda: submission.find_or_submit(arguments, errand)))
            except KeyboardInterrupt:
                submission.cancel()
                raise
            if state.is_completed():
                return state.message or ""
            if not (state.is_crashed() and tries_left):
                raise _error(f"{label} on the pool {pool}", state)
            print(f"Warning: {label} is submitted again: {state.message}", file=sys.stderr)
            tries_left -= 1


class _Submission:
    def __init__(self, client: Any, pool: str, label: str, key: str, settings: WorkerSettings) -> None:
        self.client, self.pool, self.label, self.settings = client, pool, label, settings
        self.checkout = f"upturn:{digest(str(Path.cwd()))[:8]}"
        self.work = f"work:{digest(key, pool, installation_digest())}"

    def find_or_submit(self, arguments: Sequence[str], errand: Errand | None) -> Any:
        from upturn.project.orchestration.jobs import job

        if same := self.cancel_all_but(self.work):
            print(f"{self.label}: attached to its run on the pool {self.pool}", file=sys.stderr)
            return same.id
        deployment = deploy(self.client, job, self.pool, self.pool)
        if not live_workers(self.client, self.pool):
            print(f"{self.label}: waiting for a worker; start one with `upturn worker {self.pool}`", file=sys.stderr)
        places = {"folder": str(Path.cwd()), "home": str(layout.home_folder().parent)}
        parameters = {**places, "arguments": list(arguments), "code": installation_digest(), "errand": errand}
        tags = [layout.project_name(), self.checkout, self.work]
        return self.client.create_flow_run_from_deployment(
            deployment, parameters=parameters, name=self.label, tags=tags
        ).id

    def cancel_all_but(self, work: str | None) -> Any:
        """A checkout has one job at a time. Any other is from a launcher that died, and would hold a worker."""
        from prefect.states import Cancelled

        runs = unfinished_runs(self.client, tags={"all_": [self.checkout]})
        same = next((run for run in runs if work in run.tags and not run.state.is_cancelling()), None)
        for run in runs:
            if run is not same:
                self.client.set_flow_run_state(run.id, Cancelled(message="Nobody waits for it."), force=True)
        return same

    def cancel(self) -> None:
        with suppress(Exception):
            self.cancel_all_but(None)

    def wait(self, run_id: Any) -> Any:
        """Print the run's output until it ends, or until its worker is taken for dead."""
        from prefect.states import Cancelled, Crashed

        printed, sign, silence = datetime.fromtimestamp(0, UTC), None, 0.0
        while True:
            run = _patiently(lambda: self.client.read_flow_run(run_id))
            printed = _patiently(lambda: self._print_output(run_id, printed))  # noqa: B023  It is called at once.
            if run.state.is_final():
                return run.state
            # Counted in polls, so that neither an outage nor a sleeping laptop looks like the worker's silence.
            now = run.state.id, (run.labels or {}).get(BEAT)
            sign, silence = now, silence + POLL_SECONDS if now == sign else 0.0
            if run.state.is_scheduled():
                if silence > self.settings.queue_seconds:
                    self.cancel()
                    return Cancelled(message=f"no worker took it in {silence:.0f} s (workers.queue_seconds)")
            elif silence > self.settings.silent_seconds:
                kind = Cancelled if run.state.is_cancelling() else Crashed
                dead = kind(message=f"its worker gave no sign for {silence:.0f} s")
                _patiently(lambda: self.client.set_flow_run_state(run_id, dead, force=True))  # noqa: B023
                return dead  # That has freed its slot in the pool.
            time.sleep(POLL_SECONDS)

    def _print_output(self, run_id: Any, printed: datetime) -> datetime:
        from prefect.client.schemas.filters import LogFilter

        while lines := self.client.read_logs(
            LogFilter(flow_run_id={"any_": [run_id]}, timestamp={"after_": printed + TICK})
        ):
            if not (own := [line for line in lines if line.name == LOGGER]):
                break
            print(*(line.message for line in own), sep="\n", file=sys.stderr)
            printed = own[-1].timestamp
        return printed


def _patiently(call: Callable[[], T]) -> T:
    import httpx

    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            return call()
        except (httpx.TransportError, httpx.HTTPStatusError) as error:
            refused = isinstance(error, httpx.HTTPStatusError) and error.response.is_client_error
            if refused or time.monotonic() > deadline:
                cause = without_passwords(error)
                raise Outage(f"the Prefect server fails: {cause}; a rerun attaches to what is still running") from None
            time.sleep(POLL_SECONDS)


def _error(job: str, state: Any) -> UpturnError:
    from upturn.project.orchestration.jobs import EXIT

    message = state.message or "no reason was given"
    if state.is_failed() and message.startswith(EXIT):
        status, _, last_line = message.removeprefix(EXIT).partition(": ")
        return Reported(last_line.removeprefix("Error: "), int(status))
    return UpturnError(f"{job} is {state.name.lower()}: {message}")
