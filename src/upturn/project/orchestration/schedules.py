"""Creating, listing, starting and removing a project's schedules, which are Prefect deployments."""

import re
from datetime import timedelta
from typing import Any

from upturn.errors import InputError, suggestion
from upturn.project.layout import home_folder, project_name
from upturn.project.orchestration.deployments import deploy, live_workers, project_id, schedule_pool, unfinished_runs

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
SHORTEST, LONGEST = timedelta(seconds=10), timedelta(days=366)


def timetable(cron: str | None, every: str | None, timezone: str | None) -> Any:
    """None: it runs only when somebody starts it."""
    from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule

    if cron is not None and every is not None:
        raise InputError("give --cron or --every, not both")
    if timezone and cron is None:
        raise InputError("--timezone goes with --cron")
    if every is not None:
        found = re.fullmatch(r"(\d{1,8})\s*([smhd])", every.strip())
        if not found or not SHORTEST <= (interval := timedelta(**{UNITS[found[2]]: int(found[1])})) <= LONGEST:
            raise InputError(f"--every is {every!r}, but should be from 10s to 366d, such as 30m, 6h or 1d")
        return IntervalSchedule(interval=interval)
    if cron is None:
        return None
    try:
        CronSchedule(cron=cron)
    except ValueError:
        raise InputError(f"--cron is {cron!r}, but should have five fields, as in '0 2 * * *'") from None
    try:
        return CronSchedule(cron=cron, timezone=timezone or "UTC")
    except ValueError:
        raise InputError(f"--timezone is {timezone!r}, but should be a name such as Europe/Oslo") from None


def create(client: Any, name: str, when: Any, parameters: dict[str, Any]) -> None:
    """A schedule of the same name is replaced."""
    from prefect.client.schemas.actions import DeploymentScheduleCreate

    from upturn.project.orchestration.scheduled import scheduled

    deploy(
        client,
        scheduled,
        re.sub(r"[/%&><]", "_", f"{name} ({project_name()}, {project_id()})"),
        schedule_pool(),
        schedules=[DeploymentScheduleCreate(schedule=when, active=True)] if when else [],
        parameters={"project": str(home_folder().parent), "name": name, **parameters},
        tags=[project_name(), _tag()],
        description=scheduled.description,
    )


def find(client: Any, name: str) -> Any:
    if name not in (known := _deployments(client)):
        raise InputError(f"there is no schedule {name}; {suggestion(name, known)}")
    return known[name]


def describe_all(client: Any) -> list[dict[str, Any]]:
    return [_describe(client, name, deployment) for name, deployment in sorted(_deployments(client).items())]


def _describe(client: Any, name: str, deployment: Any) -> dict[str, Any]:
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.client.schemas.sorting import FlowRunSort

    own = {"deployment_id": {"any_": [deployment.id]}}
    coming = [run.expected_start_time for run in unfinished_runs(client, states=["SCHEDULED"], **own)]
    started = FlowRunFilter(start_time={"is_null_": False}, **own)
    runs = client.read_flow_runs(flow_run_filter=started, sort=FlowRunSort.START_TIME_DESC, limit=20)
    when = next((entry.schedule for entry in deployment.schedules), None)
    return {
        "name": name,
        "cron": getattr(when, "cron", None),
        "timezone": when.timezone if hasattr(when, "cron") else None,  # type: ignore[union-attr]
        "every_seconds": when.interval.total_seconds() if hasattr(when, "interval") else None,  # type: ignore[union-attr]
        **{key: deployment.parameters.get(key) for key in ("mode", "rounds", "params", "max_hours")},
        "next": min(coming).isoformat(timespec="seconds") if coming else None,
        "workers": live_workers(client, schedule_pool()),
        "runs": [
            {
                "start": run.start_time.isoformat(timespec="seconds"),
                "state": run.state.name,
                "message": run.state.message,
            }
            for run in runs
        ],
    }


def _deployments(client: Any) -> dict[str, Any]:
    from prefect.client.schemas.filters import DeploymentFilter

    found = client.read_deployments(deployment_filter=DeploymentFilter(tags={"all_": [_tag()]}))
    return {deployment.parameters["name"]: deployment for deployment in found}


def _tag() -> str:
    return f"upturn-schedule:{project_id()}"
