"""Asking git and DVC, as commands, about the project in the working folder."""

import json
import subprocess
import sys

from upturn.errors import InputError, UpturnError
from upturn.hashing import digest
from upturn.processes import with_own_python
from upturn.project.layout import METRICS, STAGES
from upturn.project.plan import plan_file, stage_plan
from upturn.settings import Settings
from upturn.store.files import read_report


def git(*arguments: str) -> str:
    return _output("git", ["git", *arguments])


def dvc(*arguments: str) -> str:
    return _output("dvc", [sys.executable, "-m", "dvc", *arguments])


def stale_stages() -> set[str]:
    """Those whose inputs or outputs are not what DVC has recorded."""
    return set(json.loads(dvc("status", "--json"))) - {"plan"}


def require_current(settings: Settings, project: str = "the project") -> None:
    """The outputs must be those of the params, or results would be filed under settings that did not make them."""
    plans = {stage: plan_file(stage) for stage in STAGES}
    if not METRICS.exists() or not all(path.exists() for path in plans.values()):
        raise InputError(f"{project} has no finished run; `upturn run` or `dvc pull` makes it")
    require_planned(settings, project)
    if stale := stale_stages():
        raise InputError(f"{project} is not up to date, for example at {min(stale)}; `upturn run` catches up")


def require_planned(settings: Settings, project: str = "the project") -> None:
    for stage in STAGES:
        now, planned = stage_plan(settings, stage), read_report(plan_file(stage))
        if any(digest(now[key]) != digest(planned[key]) for key in ("settings", "parts")):
            raise InputError(f"the params of {project} have changed since its last run; `upturn run` catches up")


def _output(name: str, command: list[str]) -> str:
    result = subprocess.run(
        command, env=with_own_python(), stdin=subprocess.DEVNULL, capture_output=True, errors="replace", check=False
    )
    if result.returncode:
        raise UpturnError(f"{name} failed: {result.stderr.strip()}")
    return result.stdout.rstrip()
