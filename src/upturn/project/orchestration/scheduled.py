"""The flow that a schedule starts."""

import os
import sys
from pathlib import Path
from typing import Any, Literal

from prefect import flow, runtime
from prefect.states import Cancelled, Completed, Crashed, Failed

from upturn.errors import UpturnError
from upturn.processes import with_own_python
from upturn.project import checkouts, layout
from upturn.project.launcher import failed_stage
from upturn.project.locks import Busy, locked
from upturn.project.orchestration.deployments import unfinished_runs
from upturn.project.orchestration.flows import Withdrawn, end_without_tracebacks, prefect_client, supervise
from upturn.project.params import parse_changes
from upturn.project.quiet import stop_telemetry
from upturn.project.webhook import notify

CHECKED = "upturn.checkout"  # The label of a run that has had the checkout.


@flow(name="upturn-schedule", persist_result=False)
def scheduled(
    project: str,
    name: str,
    mode: Literal["retrain", "continue"] = "retrain",
    rounds: int | None = None,
    params: tuple[str, ...] = (),  # The UI's form has no field for a map.
    max_hours: float = 24.0,
) -> Any:
    """Trains the project's last commit in a checkout of its own, and promotes the policy if it is better.

    Args:
        project: The project's folder.
        name: The schedule's name, which is that of its checkout.
        mode: retrain runs what is out of date. continue goes on from the champion.
        rounds: How many rounds of RL.
        params: Changes to params.yaml, such as rl.learning_rate=0.0005.
        max_hours: A run that takes longer is taken to hang, and is stopped.
    """
    stop_telemetry()
    end_without_tracebacks()
    os.environ[layout.HOME_VARIABLE] = project
    try:
        checkout = checkouts.folder_of(name)
        with locked(checkout.with_name(f"{name}.lock"), "An earlier run is still going."):
            _close_dead_runs(name)
            changes = ({} if rounds is None else {"rounds": rounds}) | parse_changes(params)
            with locked(layout.home_folder() / "schedules.lock", None):  # Its other schedules may use the same GPU.
                return _train(checkout, changes, mode == "continue", max_hours)
    except Busy as busy:  # Prefect's own limit would do, but its leases do not survive a restart of the server.
        return Cancelled(name="Skipped", message=str(busy))
    except Withdrawn as withdrawn:
        return withdrawn.final_state()
    except Exception as error:
        notify("failed", f"schedule {name}: {error}")
        if isinstance(error, UpturnError | OSError):
            return Failed(message=str(error))
        raise


def _train(checkout: Path, changes: dict[str, Any], from_champion: bool, hours: float) -> Any:
    try:
        inputs = checkouts.prepare(checkout, changes, from_champion=from_champion)
    except checkouts.NotYet as reason:
        return Completed(name="NothingToDo", message=f"Waiting: {reason}.")
    if checkouts.is_done(inputs):
        return Completed(name="NothingToDo", message="Nothing has changed since the last run.")
    command = [sys.executable, "-m", "upturn", "run", "--promote"]
    ending = supervise(command, with_own_python(), folder=checkout, relay=True, hours=hours)
    if ending.status > 0:
        raise UpturnError(failed_stage() or ending.last_line.removeprefix("Error: "))
    if ending.status:
        raise UpturnError(f"the run was killed (status {ending.status}); the next one goes on from its checkpoint")
    return Completed(message=checkouts.mark_done(inputs))


def _close_dead_runs(name: str) -> None:
    """This run has the checkout, so any other that had it and has not ended is dead."""
    own = {"deployment_id": {"any_": [runtime.deployment.id]}, "states": ["RUNNING"]}
    with prefect_client() as client:
        for run in unfinished_runs(client, **own):
            if CHECKED in run.labels and str(run.id) != runtime.flow_run.id and run.parameters["name"] == name:
                client.set_flow_run_state(run.id, Crashed(message="Its worker died."), force=True)
                notify("failed", f"schedule {name}: the worker died in the run {run.name}; this one goes on with it")
        client.update_flow_run_labels(runtime.flow_run.id, {CHECKED: name})
