"""`upturn run`: checks the inputs, runs `dvc repro` as a Prefect flow, and publishes and promotes the result."""

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from upturn.engines.vllm.owning import keeping_servers
from upturn.errors import InputError, UpturnError, suggestion
from upturn.processes import child, with_own_python
from upturn.project import layout
from upturn.project.check import check
from upturn.project.exits import DISK_FULL, STATUS_FILE, interrupt_on_signals, is_disk_full
from upturn.project.forking import warm_start
from upturn.project.locks import locked
from upturn.project.memory import check_memory
from upturn.project.mending import damaged_lock, mend_dvc
from upturn.project.orchestration.server import prefect_server
from upturn.project.orphans import end_orphans
from upturn.project.params import changed_text, parse_settings
from upturn.project.stage import discard_work, is_finished
from upturn.project.tracking.promotion import promote
from upturn.project.tracking.publishing import publish
from upturn.project.webhook import notify
from upturn.settings import Settings
from upturn.store.course import BUDGET, Course
from upturn.store.files import read_report, write_text
from upturn.store.readers import read_text


@contextmanager
def sole_use() -> Iterator[None]:
    """Surrounds every command that changes the project's outputs or needs them to hold still."""
    with locked(layout.private_folder() / "run.lock", "another `upturn run`, or a study, is going on in this project"):
        end_orphans()
        mend_dvc()
        yield


def launch(stage: str | None, changes: Mapping[str, Any], *, promoting: bool = False, quiet: bool = False) -> str:
    """Run up to `stage`, or to the end. Returns the name of the last stage. `quiet` keeps standard output clear."""
    interrupt_on_signals()
    with sole_use():
        status_file().unlink(missing_ok=True)
        try:
            return _launch(stage, changes, promoting, quiet)
        except Exception as error:
            if layout.HOME_VARIABLE not in os.environ:  # A schedule's flow reports every kind of end by itself.
                notify("failed", failed_stage() or str(error))
            raise


def failed_stage() -> str | None:
    """The stage at which the last run stopped, and why."""
    return "{stage}: {message}".format_map(read_report(status_file())) if status_file().exists() else None


def status_file() -> Path:
    return layout.private_folder() / "status.json"


def _launch(stage: str | None, changes: Mapping[str, Any], promoting: bool, quiet: bool) -> str:
    text = changed_text(read_text(layout.PARAMS), changes)
    settings = parse_settings(text)
    target = _target(stage, len(settings.rounds))
    if promoting and target != "evaluate":
        raise InputError(f"--promote needs a whole run, but this one stops after {target}")
    check(settings)
    check_memory(settings)
    if changes:
        write_text(layout.PARAMS, text)
    status = status_file()
    with warm_start() as warm, prefect_server(), keeping_servers() as kept:
        environment = with_own_python() | warm | kept | {STATUS_FILE: str(status)}
        log = sys.stderr.buffer if quiet else None
        with child([sys.executable, "-m", "flows.pipeline", target], environment, log) as pipeline:
            failed = pipeline.wait()
    if failed:
        raise _failure(settings, status)
    discard_work(is_finished)
    if target == "evaluate":
        finish(settings, promoting=promoting)
    else:
        publish(settings, target)
    return target


def finish(settings: Settings, *, promoting: bool = False) -> None:
    """What follows the evaluation, under bare `dvc repro` too."""
    damaged_lock().unlink(missing_ok=True)
    publish(settings)
    course = Course.read(layout.policy_after(len(settings.rounds)))
    if course.stopped not in (None, "patience", BUDGET):
        finding = next(entry for entry in course.findings if entry["check"] == course.stopped)
        notify("stopped", f"training stopped after step {finding['step']}: {finding['message']}")
    if promoting or settings.promotion.automatic:
        print(promote(settings).describe(), file=sys.stderr)


def _failure(settings: Settings, status: Path) -> UpturnError:
    error = UpturnError("the run stopped for the reason above; finished stages are kept, and `upturn run` goes on")
    if is_disk_full(error):
        status.unlink(missing_ok=True)  # The stage may have had no room to correct it.
        return UpturnError(DISK_FULL)
    if not status.exists():
        return error
    report, order = read_report(status), layout.stage_order(len(settings.rounds))
    if report["stage"] in order[1:]:
        publish(settings, order[order.index(report["stage"]) - 1], failure=failed_stage())
    return InputError(*error.args) if report["exit_code"] == InputError.exit_code else error


def _target(stage: str | None, rounds: int) -> str:
    order = layout.stage_order(rounds)
    name = f"{stage}@{rounds}" if stage in layout.ROUND_STAGES else stage or order[-1]
    if name not in order:
        raise InputError(f"there is no stage {stage}; {suggestion(name, {*order, *layout.ROUND_STAGES})}")
    return name
