"""Copies the stages' figures into one MLflow run. Cached stages are included, and doing it twice changes nothing."""

import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from upturn.hashing import digest
from upturn.project import layout
from upturn.project.locks import locked
from upturn.project.params import flatten
from upturn.project.plan import plan_file
from upturn.project.quiet import stop_telemetry
from upturn.settings import Settings
from upturn.store.files import REPORT, read_report

KEY_TAG = "upturn.fingerprint"
Point = tuple[str, float, int]  # Name, value, step.


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(layout.private_folder() / 'mlflow.db'))}"


def publish(settings: Settings, last_stage: str = "evaluate") -> None:
    """Publish the stages up to `last_stage`. The results are on disk already, so a failure only warns."""
    try:
        with locked(layout.private_folder() / "mlflow.lock", "another process is publishing"):
            _publish(settings, last_stage)
    except Exception as error:
        print(f"Warning: not published to MLflow; the next `upturn run` tries again: {error}", file=sys.stderr)


def _publish(settings: Settings, last_stage: str) -> None:
    stop_telemetry()
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    from mlflow import MlflowClient
    from mlflow.entities import Metric, Param

    for name in ("mlflow", "alembic"):
        logging.getLogger(name).setLevel(logging.WARNING)
    plans = {stage: read_report(plan_file(stage)) for stage in layout.STAGES}
    params = flatten(settings.model_dump() | {"rounds": len(settings.rounds), "parts": plans["update"]["parts"]})
    params["model.resolved_revision"] = plans["sft"]["model"]["revision"]
    key = digest(params, plans)

    client = MlflowClient(tracking_uri())
    experiment = _experiment(client)
    found = client.search_runs([experiment], f"tags.`{KEY_TAG}` = '{key}'", max_results=1)
    name = f"{settings.env['name']}-{settings.rl.recipe}-seed{settings.seed}-{key[:6]}"
    run = (found[0] if found else client.create_run(experiment, tags={KEY_TAG: key}, run_name=name)).info
    # MLflow takes a point with the same time, step and value for the same point.
    metrics = [Metric(_legal(n), value, run.start_time, step) for n, value, step in _points(settings, last_stage)]
    values = [Param(_legal(n), str(value)) for n, value in params.items()]
    client.log_batch(run.run_id, metrics=metrics, params=values)
    if last_stage == "evaluate":
        client.log_artifact(run.run_id, str(layout.METRICS))
    client.log_artifact(run.run_id, str(layout.PARAMS))
    client.set_terminated(run.run_id)


def _experiment(client: Any) -> str:
    name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or layout.private_folder().parent.name
    if existing := client.get_experiment_by_name(name):
        return str(existing.experiment_id)
    served = tracking_uri().startswith(("http", "databricks"))
    return str(client.create_experiment(name, None if served else (layout.private_folder() / "artifacts").as_uri()))


def _points(settings: Settings, last_stage: str) -> Iterator[Point]:
    order = layout.stage_order(len(settings.rounds))
    done = order[: order.index(last_stage) + 1]
    if "synthesize" in done:
        yield from _numbers("synthesis", read_report(layout.TASKS / REPORT))
    if "sft" in done:
        report = read_report(layout.SFT / REPORT)
        for figures in [*report.pop("steps"), report]:
            yield from _numbers("train_sft", figures)
    for folder in layout.step_folders(sum(stage.startswith("update@") for stage in done)):
        yield from _numbers("train_rl", read_report(folder / REPORT))
    if "evaluate" in done:
        yield from _numbers("", read_report(layout.METRICS))


def _numbers(prefix: str, figures: Mapping[str, Any]) -> Iterator[Point]:
    for name, value in flatten(figures).items():
        if name != "step" and isinstance(value, int | float):
            yield f"{prefix}/{name.replace('.', '/')}".lstrip("/"), float(value), int(figures.get("step", 0))


def _legal(name: str) -> str:
    return re.sub(r"[^\w\-./]", "_", name)[:250]
