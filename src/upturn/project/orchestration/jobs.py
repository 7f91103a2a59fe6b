"""The flow that a worker runs for a stage. The stage itself is its child, so that no exit status is lost."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from prefect import flow
from prefect.states import Completed, Crashed, Failed

from upturn.hashing import digest
from upturn.installation import installation_digest
from upturn.processes import with_own_python
from upturn.project.layout import HOME_VARIABLE, PARAMS
from upturn.project.orchestration.flows import Withdrawn, end_without_tracebacks, supervise
from upturn.store.files import user_cache

EXIT = "exit status "


@flow(name="upturn-stage", persist_result=False)
def job(folder: str, home: str, arguments: list[str], code: str, errand: dict[str, Any] | None = None) -> Any:
    """One stage of an upturn project. `upturn run` and `dvc repro` submit it."""
    end_without_tracebacks()
    worker = f"worker {os.environ.get('PREFECT__WORKER_NAME') or 'without a name'} on {os.uname().nodename}"
    if code != (own := installation_digest()):
        return Failed(message=f"{worker} is refused: its upturn is {own}, and the run's is {code}; install the same")
    if errand:
        (place := user_cache() / "workers" / digest(folder)).mkdir(parents=True, exist_ok=True)
        command = [sys.executable, "-m", "upturn.project.errands", json.dumps(errand), *arguments]
    elif ((place := Path(folder)) / PARAMS).is_file():
        command = [sys.executable, "-m", "flows.job", *arguments]
    else:
        return Failed(message=f"{worker} cannot see {folder}; set workers.remote, or give it the same path")
    try:
        ending = supervise(command, with_own_python() | {HOME_VARIABLE: home}, folder=place, relay=True)
    except Withdrawn as withdrawn:
        return withdrawn.final_state()
    if ending.status < 0:
        return Crashed(message=f"signal {-ending.status} killed it on {worker}; it may have run out of memory")
    if ending.status:
        return Failed(message=f"{EXIT}{ending.status}: {ending.last_line}")
    return Completed(message=ending.last_line.rpartition(" ")[2]) if errand else None
