"""Commands for reading and keeping results: report, compare, ui and gc."""

import sys
import threading
import webbrowser
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Annotated

import typer

from upturn.cli.options import Json
from upturn.cli.output import describe_comparison, plain, print_json
from upturn.errors import InputError, UpturnError, without_passwords
from upturn.project import layout
from upturn.project.params import load_settings
from upturn.store.files import write_text


def report(
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Default: report.html in the project.")] = None,
) -> None:
    """Write one self-contained HTML page with the results, the curves and a browser for episodes."""
    target = output and output.absolute()
    if target and target.is_dir():
        raise InputError(f"--output: {output} is a folder")
    layout.enter_project()
    from upturn.project.commands import require_current
    from upturn.project.reporting import report_page

    target, settings = target or Path("report.html").absolute(), load_settings()
    if any(target.resolve().is_relative_to(path.resolve()) for path in (*layout.OUTPUTS, layout.PARAMS)):
        raise InputError(f"--output: {output} belongs to the pipeline; choose another place")
    require_current(settings)
    write_text(target, report_page(settings))
    print(f"Wrote {target}")


def compare(
    a: Annotated[str, typer.Argument(help="A project's folder, or a run's name or id in MLflow. Several: a1,a2.")],
    b: Annotated[str, typer.Argument(help="Likewise.")],
    seeds: Annotated[bool, typer.Option("--seeds", help="Add the runs that differ only in their seed.")] = False,
    policy: Annotated[str, typer.Option(help="base, sft or rl.")] = "rl",
    as_json: Json = False,
) -> None:
    """Show the params that differ, and B's success minus A's on the same tasks."""
    from upturn.project.tracking.comparing import Finder, comparison

    finder = Finder()
    result = comparison(finder.runs(a, all_seeds=seeds), finder.runs(b, all_seeds=seeds), policy)
    if as_json:
        print_json(result)
    else:
        print(plain(describe_comparison(result)))


def ui(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="MLflow's. Default: 5000 if it is free.")] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if this is a terminal.")] = True,
) -> None:
    """Serve the MLflow and Prefect UIs on loopback, until Ctrl-C."""
    from upturn.processes import HOST, free_port
    from upturn.project.exits import interrupt_on_signals
    from upturn.project.orchestration.server import prefect_server
    from upturn.project.tracking import is_served, tracking_uri
    from upturn.project.tracking.ui import mlflow_server, page_of_runs

    layout.enter_project()
    interrupt_on_signals()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        url, server = without_passwords(tracking_uri()), None
        if not is_served():
            if (free := free_port(port or 5000)) != port and port:
                raise InputError(f"--port: {port} is in use")
            url, server = f"http://{HOST}:{free}", stack.enter_context(mlflow_server(free))
        url = url.rstrip("/") + page_of_runs()
        print(f"MLflow: {url}", flush=True)
        if browser and sys.stdout.isatty():
            webbrowser.open(url)
        if address := stack.enter_context(prefect_server()):
            print(f"Prefect: http://{HOST}:{address.port} with the password {address.password}", flush=True)
        if server:
            server.wait()
            raise UpturnError(f"the MLflow server has ended; see {layout.home_folder() / 'mlflow.log'}")
        if address:
            threading.Event().wait()


def gc(
    keep: Annotated[int, typer.Option(min=1, help="How many of the last rounds keep their checkpoints.")] = 1,
    history: Annotated[
        bool, typer.Option("--history", help="Also drop the cached outputs of earlier commits and experiments.")
    ] = False,
    rejected: Annotated[
        bool, typer.Option("--rejected", help="Also delete the registered versions that lost their contest.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Free old checkpoints and unused cached outputs, without making DVC retrain."""
    from upturn.project.cleaning import clean
    from upturn.project.launcher import sole_use
    from upturn.project.tracking.promotion import delete_rejected

    layout.enter_project()
    with sole_use():
        settings = load_settings()
        versions = delete_rejected(settings, dry_run=dry_run) if rejected else []
        result = clean(len(settings.rounds), keep=keep, history=history, dry_run=dry_run)
    if as_json:
        print_json(vars(result) | {"versions": versions})
        return
    rounds = f"the checkpoints of round {', '.join(map(str, result.rounds))}" if result.rounds else "no checkpoint"
    print(f"{'Would free' if dry_run else 'Freed'} {result.freed_bytes / 1e6:.1f} MB, with {rounds}.")
    if rejected:
        listed = f"version {', '.join(map(str, versions))}" if versions else "nothing"
        print(f"{'Would delete' if dry_run else 'Deleted'} {listed} from the registry.")
    if result.cache_kept:
        print(f"DVC's cache is left as it is: {result.cache_kept}.")
