"""Commands for running unattended: worker and schedule."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import StrEnum
from typing import Annotated, Any

import typer

from upturn.cli.options import Changes, Json
from upturn.cli.output import plain, print_json
from upturn.errors import InputError
from upturn.project import layout
from upturn.project.orchestration import schedules
from upturn.project.orchestration.deployments import schedule_pool
from upturn.project.orchestration.flows import blaming_prefect, prefect_client
from upturn.project.orchestration.server import API_URL, prefect_server
from upturn.project.params import changed_text, parse_changes, parse_settings
from upturn.settings import NAME_PATTERN, Settings

schedule = typer.Typer(help="Train on a timetable.", no_args_is_help=True, rich_markup_mode=None)
ScheduleName = Annotated[str, typer.Argument(metavar="NAME")]


class Mode(StrEnum):
    RETRAIN = "retrain"
    CONTINUE = "continue"


def worker(
    pool: Annotated[str | None, typer.Argument(help="A pool of workers.pools. Default: that of schedules.")] = None,
    gpus: Annotated[int | None, typer.Option(min=0, help="How many GPUs it takes. Default, for stages: 1.")] = None,
    name: Annotated[str | None, typer.Option(help="As Prefect shows it.")] = None,
) -> None:
    """Serve a Prefect work pool until Ctrl-C, and make the pool if it is new."""
    from upturn.project.orchestration.workers import run_worker

    for what, text in (("the pool", pool), ("--name", name)):
        if text is not None and not re.fullmatch(NAME_PATTERN, text):
            raise InputError(f"{what} is {text!r}, but should be made of letters, digits, - and _")
    if pool is None or not os.environ.get(API_URL):  # Otherwise it serves any project that it can see.
        layout.enter_project()
    with suppress(KeyboardInterrupt), blaming_prefect():
        run_worker(pool or schedule_pool(), gpus, name)


@contextmanager
def _client() -> Iterator[Any]:
    layout.enter_project()
    with prefect_server(), blaming_prefect(), prefect_client() as client:
        yield client


@schedule.command()
def create(
    name: ScheduleName,
    cron: Annotated[str | None, typer.Option(help="Such as '0 2 * * *'.")] = None,
    every: Annotated[str | None, typer.Option(help="Such as 6h. With neither, it runs only when started.")] = None,
    timezone: Annotated[str | None, typer.Option(help="For --cron. Default: UTC.")] = None,
    mode: Annotated[
        Mode, typer.Option(help="retrain runs what is out of date; continue goes on from the champion.")
    ] = Mode.RETRAIN,
    rounds: Annotated[int | None, typer.Option(help="How many rounds of RL a run takes.")] = None,
    max_hours: Annotated[float, typer.Option(help="A run that takes longer is stopped; the next goes on.")] = 24.0,
    changes: Changes = None,
) -> None:
    """Make a schedule, or replace the one of that name. It runs the project's last commit."""
    from upturn.project.checkouts import committed_params, folder_of, uncommitted_files

    layout.enter_project()
    folder_of(name)
    if not 0 < max_hours < 10**6:
        raise InputError(f"--max-hours is {max_hours:g}, but should be above 0 and under a million")
    if "rounds" in (params := parse_changes(changes or [])):
        raise InputError("-S rounds: a schedule takes this as --rounds")
    settings = parse_settings(changed_text(committed_params(), params | ({} if rounds is None else {"rounds": rounds})))
    when, own_server = schedules.timetable(cron, every, timezone), bool(os.environ.get(API_URL))
    with _client() as client:
        parameters = {"mode": mode.value, "rounds": rounds, "params": changes or [], "max_hours": max_hours}
        schedules.create(client, name, when, parameters)
    print(f"Made the schedule {name}. For it to fire, keep these running:\n{_needs(settings, own_server)}")
    if files := uncommitted_files():
        print(plain(f"Warning: it runs the last commit, which lacks: {', '.join(files[:8])}"), file=sys.stderr)


def _needs(settings: Settings, own_server: bool) -> str:
    lines = [f"  the Prefect server at {API_URL}"] * own_server
    lines.append(
        "  upturn worker" + "    (in this project" + "; it keeps the Prefect server up" * (not own_server) + ")"
    )
    return "\n".join([*lines, *sorted({f"  upturn worker {pool}" for _, pool in settings.workers.pools if pool})])


@schedule.command("list")
def list_all(as_json: Json = False) -> None:
    """List the schedules, with their next and last runs."""
    with _client() as client:
        listed = schedules.describe_all(client)
    if as_json:
        print_json(listed)
        return
    for entry in listed:
        when = f"{entry['cron']} ({entry['timezone']})" if entry["cron"] else "when started"
        when = f"every {entry['every_seconds']:.0f} s" if entry["every_seconds"] else when
        print(f"{entry['name']}: {entry['mode']}, {when}" + f", next at {entry['next']}" * bool(entry["next"]))
        for run in entry["runs"][:3]:
            print(plain(f"  {run['start']}  {run['state']}  {run['message'] or ''}").rstrip())
    if not listed:
        print("There is no schedule.")
    elif not listed[0]["workers"]:
        print("Nothing fires until `upturn worker` is running.")


@schedule.command()
def start(name: ScheduleName, changes: Changes = None) -> None:
    """Queue one run now, and return. -S changes that run alone."""
    parse_changes(changes := changes or [])  # So that a slip is refused here, and not on the worker.
    with _client() as client:
        deployment = schedules.find(client, name)
        parameters = {"params": [*deployment.parameters.get("params", ()), *changes]}
        run = client.create_flow_run_from_deployment(deployment.id, parameters=parameters)
    print(f"Queued the run {run.name} for `upturn worker`.")


@schedule.command()
def remove(name: ScheduleName) -> None:
    """Remove a schedule. Its checkout stays, and a run in progress goes on."""
    from upturn.project.checkouts import folder_of

    with _client() as client:
        client.delete_deployment(schedules.find(client, name).id)
    left = f" Its outputs are in {folder_of(name)}." * folder_of(name).exists()
    print(f"Removed the schedule {name}.{left}")
