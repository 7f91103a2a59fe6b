"""`upturn run`: checks the inputs, then runs `dvc repro` as a Prefect flow and publishes the result to MLflow."""

import os
import signal
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from upturn.errors import InputError, UpturnError, suggestion
from upturn.project import layout
from upturn.project.check import check
from upturn.project.locks import locked
from upturn.project.params import changed_text, parse_settings
from upturn.project.prefect_server import prefect_server
from upturn.project.processes import child, end_orphans
from upturn.project.tracking import publish
from upturn.store.files import write_text
from upturn.store.readers import read_text

# Set by the launcher. DVC reports every failure as 255, so stages write their own status to this file.
STATUS_FILE = "UPTURN_STATUS_FILE"


def launch(stage: str | None, changes: Mapping[str, Any], *, log_to_stderr: bool = False) -> str:
    """Run up to `stage`, or to the end. Returns the name of the last stage."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is not signal.SIG_IGN:  # As it is under nohup.
            signal.signal(ending, signal.default_int_handler)
    with locked(layout.private_folder() / "run.lock", "another `upturn run` is going on in this project"):
        end_orphans()
        text = changed_text(read_text(layout.PARAMS), changes)
        settings = parse_settings(text)
        target = _target(stage, len(settings.rounds))
        check(settings)
        if changes:
            write_text(layout.PARAMS, text)
        status = layout.private_folder() / "status"
        status.unlink(missing_ok=True)
        # The stages' commands start with `python`, which must be this one even if no environment is activated.
        path = os.pathsep.join([str(Path(sys.executable).parent), sysconfig.get_path("scripts"), os.environ["PATH"]])
        try:
            with prefect_server() as server:
                environment = {**os.environ, **server, "PATH": path, STATUS_FILE: str(status)}
                log = sys.stderr.buffer if log_to_stderr else None
                with child([sys.executable, "-m", "flows.pipeline", target], environment, log) as pipeline:
                    failed = pipeline.wait()
        finally:
            end_orphans()
        if failed:
            kind = InputError if status.exists() and status.read_text() == str(InputError.exit_code) else UpturnError
            raise kind("the run stopped for the reason above; finished stages are kept, and `upturn run` goes on")
        publish(settings, target)
    return target


def _target(stage: str | None, rounds: int) -> str:
    order = layout.stage_order(rounds)
    name = f"{stage}@{rounds}" if stage in layout.ROUND_STAGES else stage or order[-1]
    if name not in order:
        raise InputError(f"there is no stage {stage}; {suggestion(name, {*order, *layout.ROUND_STAGES})}")
    return name
