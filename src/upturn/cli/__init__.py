"""The `upturn` command. Each command imports what it needs when it runs, so that the others start quickly."""

import sys
from io import TextIOWrapper
from pathlib import Path

import typer

from upturn import __version__
from upturn.cli import (
    evaluating,
    judging,
    policies,
    projects,
    registry,
    replaying,
    results,
    serving,
    sources,
    studies,
    unattended,
    vllm,
)
from upturn.cli.output import plain
from upturn.errors import UpturnError
from upturn.processes import collect_garbage_rarely
from upturn.project.exits import DISK_FULL, is_disk_full
from upturn.project.quiet import stop_telemetry

app = typer.Typer(
    help="Turn an open model and your own material into a better multi-turn agent.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    projects.init,
    projects.check,
    projects.run,
    sources.tasks,
    sources.grade,
    sources.recipes,
    evaluating.evaluate,
    judging.agreement,
    policies.ask,
    policies.show,
    policies.export,
    serving.serve,
    replaying.replay,
    results.report,
    results.compare,
    studies.study,
    results.ui,
    results.gc,
    registry.promote,
    registry.rollback,
    registry.versions,
    unattended.worker,
):
    app.command()(command)
app.add_typer(unattended.schedule, name="schedule")
app.add_typer(vllm.vllm, name="vllm")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"upturn {__version__}")
        raise typer.Exit


@app.callback()
def _options(version: bool = typer.Option(False, "--version", callback=_print_version, is_eager=True)) -> None:
    stop_telemetry()


def main() -> None:
    collect_garbage_rarely()
    sys.path.append(str(Path.cwd()))  # For parts named as module:Class.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # Not every terminal can show every question.
    try:
        app()
    except UpturnError as error:
        print(f"Error: {plain(str(error))}", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        print(f"Error: {DISK_FULL if is_disk_full(error) else error}", file=sys.stderr)
        sys.exit(1)
