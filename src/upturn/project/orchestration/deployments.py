"""Work pools and deployments, made through the client: `prefect work-pool create` has the server fetch from GitHub."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from upturn.errors import InputError
from upturn.hashing import digest
from upturn.project.layout import home_folder
from upturn.settings import SCHEDULE_POOLS

MISSED_HEARTBEATS = 3


def project_id() -> str:
    """It tells apart the projects that share a server."""
    return digest(str(home_folder().parent.resolve()))[:8]


def schedule_pool() -> str:
    """Each project has its own, since a run gets its worker's keys, MLflow server and webhook."""
    return f"{SCHEDULE_POOLS}-{project_id()}"


def ensure_pool(client: Any, pool: str) -> None:
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound

    try:
        if (kind := client.read_work_pool(pool).type) != "process":
            raise InputError(f"the work pool {pool} is of type {kind}, but upturn's workers are of type process")
    except ObjectNotFound:
        from prefect.workers.process import ProcessWorker

        template = ProcessWorker.get_default_base_job_template()
        with suppress(ObjectAlreadyExists):
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))


def deploy(client: Any, flow: Any, name: str, pool: str, **details: Any) -> Any:
    """Makes or replaces a deployment. Its code is the worker's own installation of upturn, so nothing is pulled."""
    ensure_pool(client, pool)
    return client.create_deployment(
        client.create_flow(flow),
        name,
        work_pool_name=pool,
        entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
        parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
        job_variables={"command": "python -m prefect.engine"},  # The default looks for dependencies to install.
        **details,
    )


def live_workers(client: Any, pool: str) -> list[str]:
    def is_live(worker: Any) -> bool:
        silence = (datetime.now(UTC) - worker.last_heartbeat_time).total_seconds()
        return bool(silence < MISSED_HEARTBEATS * (worker.heartbeat_interval_seconds or 30))

    return [worker.name for worker in client.read_workers_for_work_pool(pool) if is_live(worker)]


def unfinished_runs(client: Any, **filters: Any) -> list[Any]:
    from prefect.client.schemas.filters import FlowRunFilter

    states = {"type": {"any_": filters.pop("states", ["SCHEDULED", "PENDING", "RUNNING", "CANCELLING"])}}
    return list(client.read_flow_runs(flow_run_filter=FlowRunFilter(state=states, **filters)))
