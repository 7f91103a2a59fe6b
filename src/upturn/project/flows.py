"""What the project's flows share: running a function under Prefect, and ending with the right exit status."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from upturn.errors import UpturnError
from upturn.project.launcher import STATUS_FILE
from upturn.project.layout import private_folder
from upturn.project.prefect_server import API_URL


class Reported(UpturnError):
    """A child process failed, and has said why."""


def as_flow(function: Callable[..., None], run_name: str, /, **parameters: Any) -> None:
    """Call the function as a flow run if a Prefect server is known, and directly otherwise."""
    if not os.environ.get(API_URL):
        function(**parameters)
        return
    os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")  # Errors are raised again here, and printed once.
    from prefect import flow, tags

    with tags(private_folder().parent.name):  # DVC stands between the flows, so only a tag can tie them together.
        flow(function, name=f"upturn-{function.__name__}", flow_run_name=run_name, persist_result=False)(**parameters)


def exit_with(main: Callable[[], None]) -> None:
    try:
        main()
    except Reported as error:
        sys.exit(error.exit_code)
    except UpturnError as error:
        print(f"Error: {error}", file=sys.stderr)
        if status := os.environ.get(STATUS_FILE):
            Path(status).write_text(str(error.exit_code))
        sys.exit(error.exit_code)
