"""MLflow's web UI over the project's store, on loopback."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection, HTTPException
from subprocess import Popen

from upturn.errors import UpturnError
from upturn.processes import HOST, child
from upturn.project import layout
from upturn.project.orchestration.server import START_SECONDS
from upturn.project.tracking import experiment_name, mlflow_client, tracking_uri


def page_of_runs() -> str:
    """The end of the address that lists the project's runs. MLflow's first page leads to its views of traces."""
    with suppress(Exception):
        if experiment := mlflow_client().get_experiment_by_name(experiment_name()):
            return f"/#/experiments/{experiment.experiment_id}/runs?workflowType=machine_learning"
    return ""


@contextmanager
def mlflow_server(port: int) -> Iterator[Popen[bytes]]:
    home = layout.home_folder()
    stores = ["--default-artifact-root", (home / "artifacts").as_uri()]
    options = ["--no-serve-artifacts", "--host", HOST, "--port", str(port), "--workers", "1"]
    environment = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", **os.environ}  # Those jobs take a process each.
    environment["MLFLOW_BACKEND_STORE_URI"] = tracking_uri()  # It may hold a password, which arguments would show.
    command = [sys.executable, "-m", "mlflow", "server", *stores, *options]
    with (home / "mlflow.log").open("wb") as log, child(command, environment, log) as server:
        deadline = time.monotonic() + START_SECONDS
        while not _answers(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise UpturnError(f"the MLflow server did not start; see {log.name}")
            time.sleep(0.2)
        yield server


def _answers(port: int) -> bool:
    with suppress(OSError, HTTPException), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False
